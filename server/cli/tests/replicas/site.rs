//! A deployment in a temporary folder.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use ed25519_dalek::SigningKey;
use sealtrail_comc_client::{self as client, CallerKey, Client, Directory, EnrolError, files};
use sealtrail_host::local::{self, Running};
use sealtrail_protocol::provision::Provisioned;
use sealtrail_protocol::registration::{Profile, PublicKey};
use sealtrail_protocol::{Parameters, Registration, Request};
use sealtrail_testkit::Device;
use sealtrail_verifier::judge::Policy;
use sealtrail_verifier::trust::TrustedKey;
use sealtrail_verifier::{Comcs, Decision, Judge, Judgement, Reply, Trust, TrustedComc};
use tempfile::TempDir;

pub const EXE: &str = env!("CARGO_BIN_EXE_sealtrail-host");

pub struct Site {
    pub running: Option<Running>,
    pub caller: CallerKey,
    pub provisioner: SigningKey,
    dir: TempDir,
}

/// A replica that was started by hand.
pub struct Served(pub Child, pub String);

impl Drop for Served {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let end = Instant::now() + Duration::from_secs(30);
    while !holds() {
        assert!(Instant::now() < end, "never: {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

impl Site {
    /// Keys and a trust file, with no ComC yet.
    pub fn empty() -> Self {
        let provisioner = SigningKey::from_bytes(&rand::random());
        let site = Self { running: None, caller: CallerKey::generate(), provisioner, dir: TempDir::new().unwrap() };
        site.caller.save(&site.path("caller.key")).unwrap();
        files::write_key(&site.path("provisioner.key"), "provisioner", site.provisioner.as_bytes()).unwrap();
        let mut trust = Trust::default();
        trust.provisioners.push(TrustedKey::new(PublicKey::of(&site.provisioner)));
        trust.allow_unattested = true;
        site.save(&trust);
        site
    }

    /// With the six ComCs of `sealtrail up`.
    pub fn up(mode: local::Mode) -> Self {
        let mut site = Self::empty();
        site.start(mode).unwrap();
        let mut trust = site.trust();
        trust.comcs = site.running.as_ref().unwrap().comcs.clone();
        site.save(&trust);
        site
    }

    pub fn start(&mut self, mode: local::Mode) -> anyhow::Result<()> {
        self.running = None;
        let provisioner = PublicKey::of(&self.provisioner);
        let callers = [self.caller.public()];
        let running = local::start(Path::new(EXE), self.dir.path(), mode, provisioner, &callers)?;
        running.directory.save(&self.path("comcs.json"))?;
        self.running = Some(running);
        Ok(())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    pub fn trust(&self) -> Trust {
        Trust::parse(&std::fs::read(self.path("trust.json")).unwrap()).unwrap()
    }

    pub fn save(&self, trust: &Trust) {
        std::fs::write(self.path("trust.json"), trust.to_json()).unwrap();
    }

    pub fn directory(&self) -> Directory {
        Directory::load(&self.path("comcs.json")).unwrap()
    }

    pub fn comc(&self, name: &str) -> TrustedComc {
        self.trust().comcs.into_iter().find(|comc| comc.name == name).unwrap()
    }

    pub fn client(&self, name: &str) -> Client {
        self.directory().client(&self.comc(name), &self.caller).unwrap()
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(EXE);
        command.args(line.split(' ')).current_dir(self.dir.path());
        command.env("SEALTRAIL_TRUST", "trust.json").env("SEALTRAIL_COMCS", "comcs.json");
        command.env("SEALTRAIL_CALLER_KEY", "caller.key").stdin(Stdio::null());
        command
    }

    /// The output of a command that must succeed.
    pub fn run(&self, line: &str) -> String {
        let output = self.command(line).output().unwrap();
        assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().trim_end().into()
    }

    pub fn assert_fails(&self, line: &str, cause: &str) {
        let output = self.command(line).output().unwrap();
        let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(output.status.code() == Some(2) && said.contains(cause), "{line}: {said}");
    }

    pub fn serve(&self, name: &str) -> Served {
        self.serve_after(name, ":")
    }

    /// `preamble` is run by the shell that then becomes the replica.
    pub fn serve_after(&self, name: &str, preamble: &str) -> Served {
        let mut command = Command::new("sh");
        command.args(["-c", &format!(r#"{preamble}; exec "$0" comc serve --until-input-closes --dir "$1""#), EXE]);
        command.arg(self.path(name));
        let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let mut served = Served(child, String::new());
        let line = BufReader::new(served.0.stdout.take().unwrap()).lines().next().expect("it starts").unwrap();
        served.1 = line.strip_prefix("listening on ").unwrap().into();
        served
    }

    /// Makes a replica that admits the site's caller, under the share's custodian.
    pub fn init(&self, name: &str, share: u8, mode: &str) {
        let key = format!("custodian-{share}.key");
        let verb = if self.path(&key).exists() { "public-key" } else { "keygen custodian" };
        let custodian = self.run(&format!("comc {verb} {key}"));
        let provisioner = PublicKey::of(&self.provisioner);
        self.run(&format!(
            "comc init --dir {name} --share {share} --mode {mode} --listen 127.0.0.1:0 \
             --provisioner {provisioner} --custodian {custodian}"
        ));
        self.run(&format!("comc admit --dir {name} --custodian-key {key} {}", self.caller.public()));
    }

    /// Makes a replica, serves it and puts it in the trust file, as the manual says.
    pub fn add_replica(&self, name: &str, share: u8, mode: &str) -> Served {
        self.init(name, share, mode);
        let served = self.serve(name);
        std::fs::write(self.path("entry.json"), self.run(&format!("comc describe --dir {name}"))).unwrap();
        self.run(&format!("trust add-comc entry.json --address {}", served.1));
        served
    }

    /// Kills one of the site's own replicas, by its pid file.
    pub fn kill(&self, name: &str) {
        let pid = std::fs::read_to_string(self.path(name).join("pid")).unwrap();
        assert!(Command::new("sh").args(["-c", "kill -KILL $0", pid.trim()]).status().unwrap().success());
        eventually("the process is gone", || !Path::new("/proc").join(pid.trim()).exists());
    }

    pub fn device(&self, parameters: Parameters) -> Device {
        let secrets = Provisioned::generate(parameters, rand::fill).unwrap();
        let profile = Profile { name: "pump".into(), ..Profile::default() };
        Device::new(Registration::sign(secrets.record.clone(), profile, &self.provisioner).unwrap(), secrets)
    }

    pub fn enrol(&self, device: &Device) -> Result<(), EnrolError> {
        client::enrol(&self.trust(), &self.directory(), &self.caller, &device.registration, &device.secrets.shares)
    }

    pub fn provision(&self, parameters: Parameters) -> Device {
        let device = self.device(parameters);
        self.enrol(&device).unwrap();
        device
    }

    /// Each named replica's commitments for the device's first indexes.
    pub fn fetch(&self, device: &Device, count: u32, names: [&str; 3]) -> [Vec<u8>; 3] {
        let request = Request::Commitments { device: device.id(), first: 0, count, x: None };
        names.map(|name| match self.client(name).ask(&request).unwrap() {
            client::Reply::Answer(answer) => answer,
            refusal => panic!("{refusal:?}"),
        })
    }

    /// Asks every replica, as an outside verifier with no backend would.
    pub fn judge(&self, device: &Device, entries: &[Vec<u8>], stored: &[Vec<u8>]) -> Judgement {
        self.judge_by(Policy { cross_check: true, ..Policy::default() }, device, entries, stored)
    }

    pub fn judge_by(&self, policy: Policy, device: &Device, entries: &[Vec<u8>], stored: &[Vec<u8>]) -> Judgement {
        Judge::new(&self.trust(), &mut Network(self), &device.claims(entries), |_| device.record(), policy)
            .decide(stored)
    }

    pub fn assert_verifies(&self, device: &mut Device) {
        let entries = device.run(250..270);
        let judgement = self.judge(device, &entries, &[]);
        assert_eq!(judgement.decisions, [Decision::Verified; 20]);
        assert!(judgement.false_answers.is_empty());
    }
}

struct Network<'a>(&'a Site);

impl Comcs for Network<'_> {
    fn ask(&mut self, request: &Request, comcs: &[&TrustedComc]) -> Vec<Reply> {
        let ask = |comc: &&TrustedComc| match self.0.client(&comc.name).ask(request) {
            Ok(client::Reply::Answer(answer)) => Reply::Answer(answer),
            Ok(client::Reply::Refusal(refusal)) => Reply::Refused(refusal),
            Err(_) => Reply::Unreachable,
        };
        comcs.iter().map(ask).collect()
    }
}
