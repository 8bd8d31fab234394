//! SeaweedFS on loopback, as a stack's object store.

use std::fs::{self, File};
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::HeldPort;
use crate::process::{Running, repository, run, signal, wait_for};

const KEY: &str = "test-key";
const PORTS: [&str; 8] = [
    "s3.port",
    "filer.port",
    "master.port",
    "volume.port",
    "s3.port.grpc",
    "filer.port.grpc",
    "master.port.grpc",
    "volume.port.grpc",
];

pub struct Bucket {
    weed: Running,
    endpoint: String,
    /// The bucket's folder, behind the store's back door.
    files: String,
    _folder: TempDir,
}

fn curl(arguments: &[&str], input: &[u8]) -> Option<Vec<u8>> {
    let ran = run(Command::new("curl").args(["--silent", "--fail", "--noproxy", "*"]).args(arguments), input);
    (ran.status == 0).then_some(ran.stdout)
}

impl Bucket {
    /// `None` unless `make target/seaweedfs/ready` has installed it.
    pub fn start() -> Option<Self> {
        let program = Some(repository().join("target/seaweedfs/bin/weed")).filter(|path| path.exists())?;
        let folder = tempfile::tempdir().expect("a temporary folder");
        let identity =
            json!({"name": "test", "credentials": [{"accessKey": KEY, "secretKey": KEY}], "actions": ["Admin"]});
        fs::write(folder.path().join("s3.json"), json!({ "identities": [identity] }).to_string()).expect("a file");

        let held = PORTS.map(|_| HeldPort::new().expect("a free port"));
        let ports = held.each_ref().map(|port| port.address.port());
        let mut command = Command::new(program);
        command.args(["server", "-dir=.", "-ip=127.0.0.1", "-master.peers=none", "-master.telemetry=false"]);
        command.args(["-master.volumeSizeLimitMB=256", "-volume.minFreeSpace=0", "-filer.localSocket=filer.sock"]);
        command.args(["-s3", "-s3.config=s3.json", "-s3.port.iceberg=0", "-s3.localSocket=s3.sock"]);
        command.args(PORTS.iter().zip(ports).map(|(name, port)| format!("-{name}={port}")));
        let log_file = folder.path().join("log");
        let log = File::create(&log_file).expect("a log");
        let weed = command.current_dir(&folder).stdout(Stdio::null()).stderr(log).spawn().expect("weed starts");

        let mut bucket = Self {
            weed: Running(weed),
            endpoint: format!("http://127.0.0.1:{}", ports[0]),
            files: format!("http://127.0.0.1:{}/buckets/logs/fleet", ports[1]),
            _folder: folder,
        };
        let user = format!("{KEY}:{KEY}");
        let signed = ["--aws-sigv4", "aws:amz:us-east-1:s3", "--user", &user, "-X", "PUT"];
        wait_for("the store", || {
            let has_ended = bucket.weed.0.try_wait().expect("a child can be awaited").is_some();
            assert!(!has_ended, "the store has ended: {}", fs::read_to_string(&log_file).expect("its log"));
            curl(&[&signed[..], &[&format!("{}/logs", bucket.endpoint)]].concat(), b"")
        });
        wait_for("its volumes", || bucket.try_put("../ready", b"ready"));
        Some(bucket)
    }

    /// The variables with which a backend moves every block there at once.
    pub fn settings(&self) -> Vec<(&str, &str)> {
        vec![
            ("SEALTRAIL_BUCKET", "s3://logs/fleet"),
            ("SEALTRAIL_BUCKET_ENDPOINT", &self.endpoint),
            ("SEALTRAIL_BUCKET_ACCESS_KEY", KEY),
            ("SEALTRAIL_BUCKET_SECRET_KEY", KEY),
            ("SEALTRAIL_BUCKET_AFTER", "0s"),
        ]
    }

    /// `name` as in `SIGSTOP`.
    pub fn signal(&self, name: &str) {
        signal(self.weed.0.id(), name);
    }

    pub fn names(&self) -> Vec<String> {
        let listed = curl(&["-H", "Accept: application/json", &format!("{}/", self.files)], b"").expect("a listing");
        let listed: Value = serde_json::from_slice(&listed).expect("JSON");
        let name = |entry: &Value| Some(entry["FullPath"].as_str()?.rsplit('/').next()?.into());
        listed["Entries"].as_array().into_iter().flatten().filter_map(name).collect()
    }

    pub fn get(&self, name: &str) -> Vec<u8> {
        curl(&[&format!("{}/{name}", self.files)], b"").expect("the object")
    }

    pub fn put(&self, name: &str, bytes: &[u8]) {
        self.try_put(name, bytes).expect("the store takes the object");
    }

    fn try_put(&self, name: &str, bytes: &[u8]) -> Option<Vec<u8>> {
        curl(&["-F", "file=@-", &format!("{}/{name}", self.files)], bytes)
    }

    pub fn delete(&self, name: &str) {
        curl(&["-X", "DELETE", &format!("{}/{name}", self.files)], b"").expect("the object goes");
    }
}

impl Drop for Bucket {
    /// It takes ten seconds to stop in good order.
    fn drop(&mut self) {
        self.signal("SIGKILL");
    }
}
