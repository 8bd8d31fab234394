//! One running stack, and its command line, API and database.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use sealtrail_client::{Client, ClientArgs};
use serde_json::Value;
use tempfile::TempDir;

use crate::folder;
use crate::process::{Ran, Running, binary, run, wait_for};

/// SQL that turns every entry of the packs into a row of `loose_entries`.
pub const LOOSEN: &str = include_str!("loosen.sql");

pub struct Stack {
    /// The variables of `client.env`.
    pub env: BTreeMap<String, String>,
    pub client: Client,
    up: Running,
    dir: PathBuf,
    options: Vec<String>,
    settings: Vec<(String, String)>,
    _temporary: Option<TempDir>,
}

/// What `audit --json` said.
#[derive(Debug)]
pub struct Audit {
    pub status: i32,
    pub json: Value,
}

impl Audit {
    pub fn of(ran: &Ran) -> Self {
        Self {
            status: ran.status,
            json: serde_json::from_slice(&ran.stdout).unwrap_or_else(|_| panic!("no report: {ran:?}")),
        }
    }

    /// Verified, pending and tampered.
    pub fn counts(&self) -> [u64; 3] {
        ["verified", "pending", "tampered"].map(|verdict| self.json["verdicts"][verdict].as_u64().expect("a count"))
    }

    /// Each finding as `kind first-last`, in index order.
    pub fn findings(&self) -> Vec<String> {
        describe(&self.json["findings"])
    }
}

fn describe(findings: &Value) -> Vec<String> {
    let mut findings: Vec<_> = findings.as_array().expect("a list of findings").iter().collect();
    findings.sort_by_key(|finding| (finding["first_index"].as_u64(), finding["kind"].as_str()));
    let describe =
        |f: &&Value| format!("{} {}-{}", f["kind"].as_str().unwrap_or_default(), f["first_index"], f["last_index"]);
    findings.iter().map(describe).collect()
}

fn variables(text: &str) -> BTreeMap<String, String> {
    text.lines().filter_map(|line| line.split_once('=')).map(|(name, value)| (name.into(), value.into())).collect()
}

impl Stack {
    /// In a temporary folder, which only its owner can enter. Its keys are those of this program's other stacks.
    pub fn start() -> Self {
        Self::start_with(&[], &[])
    }

    /// The same, with keys of its own.
    pub fn start_empty() -> Self {
        Self::start_with(&["--comc", "native"], &[])
    }

    /// `options` go to `up`, and `settings` to the backend as variables.
    pub fn start_with(options: &[&str], settings: &[(&str, &str)]) -> Self {
        let temporary = if options.is_empty() { folder::prepared() } else { folder::empty() };
        let mut stack = Self::start_in(temporary.path(), &[&["--port", "0"], options].concat(), settings);
        stack._temporary = Some(temporary);
        stack
    }

    pub fn start_in(dir: &Path, options: &[&str], settings: &[(&str, &str)]) -> Self {
        fs::create_dir_all(dir).expect("a folder for the stack");
        let dir = fs::canonicalize(dir).expect("it was just made");
        let options: Vec<_> = options.iter().map(ToString::to_string).collect();
        let settings: Vec<_> = settings.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
        let (up, env, client) = Self::up(&dir, &options, &settings);
        Self { env, client, up, dir, options, settings, _temporary: None }
    }

    fn up(
        dir: &Path,
        options: &[String],
        settings: &[(String, String)],
    ) -> (Running, BTreeMap<String, String>, Client) {
        let mut command = Command::new(binary());
        command.arg("up").arg("--dir").arg(dir).args(options).envs(settings.iter().cloned());
        let log = File::create(dir.join("up.log")).expect("a log");
        let mut up =
            Running(command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(log).spawn().expect("sealtrail starts"));
        let env = wait_for("client.env", || {
            assert!(matches!(up.0.try_wait(), Ok(None)), "up ended: {:?}", fs::read_to_string(dir.join("up.log")));
            fs::read_to_string(dir.join("client.env")).ok().map(|text| variables(&text))
        });
        let client = ClientArgs::new(&env["SEALTRAIL_URL"], &env["SEALTRAIL_TOKEN"]).connect().expect("sound settings");
        (up, env, client)
    }

    pub fn up_pid(&self) -> u32 {
        self.up.0.id()
    }

    /// Sends SIGTERM, and gives the exit status.
    pub fn stop(&mut self) -> Option<i32> {
        self.up.stop()
    }

    pub fn restart(&mut self) {
        self.stop();
        (self.up, self.env, self.client) = Self::up(&self.dir, &self.options, &self.settings);
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.join(name)
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    /// The process id in a file such as `backend.pid`.
    pub fn pid(&self, file: &str) -> u32 {
        wait_for(file, || fs::read_to_string(self.path(file)).ok()?.trim().parse().ok())
    }

    /// `sealtrail`, in the stack's folder, with the variables of `client.env`.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(binary());
        command.args(arguments).envs(&self.env).current_dir(&self.dir);
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Ran {
        self.pipe(arguments, b"")
    }

    pub fn pipe(&self, arguments: &[&str], input: &[u8]) -> Ran {
        run(&mut self.command(arguments), input)
    }

    #[track_caller]
    pub fn send(&self, frames: &[u8]) {
        self.pipe(&["send"], frames).expect(0);
    }

    /// Saves the latest checkpoint in a file of the stack's folder.
    pub fn keep_checkpoint(&self, file: &str) {
        fs::write(self.path(file), self.run(&["checkpoint"]).expect(0).stdout)
            .expect("the stack's folder takes a file");
    }

    /// `audit --wait --json`.
    pub fn audit(&self, name: &str) -> Audit {
        self.audit_with(name, &["--wait"])
    }

    pub fn audit_with(&self, name: &str, options: &[&str]) -> Audit {
        Audit::of(&self.run(&[&["audit", name, "--json"], options].concat()))
    }

    /// `path` is under `/api/v1`, and may hold a query.
    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.client.get(path, &[]).unwrap_or_else(|error| panic!("GET {path}: {error}"))
    }

    #[track_caller]
    pub fn post(&self, path: &str, body: &Value) -> Value {
        self.client.post(path, body).unwrap_or_else(|error| panic!("POST {path}: {error}"))
    }

    /// The backend's own open findings on a device, in the form of [`Audit::findings`].
    pub fn findings(&self, name: &str) -> Vec<String> {
        describe(&self.get(&format!("/findings?limit=1000&device={}", self.id(name)))["findings"])
    }

    /// The whole feed.
    pub fn events(&self) -> Vec<Value> {
        self.feed("/events?limit=5000")
    }

    /// Every page from this one on.
    pub fn feed(&self, first_page: &str) -> Vec<Value> {
        let mut events = Vec::new();
        let mut next = first_page.to_owned();
        loop {
            let page = self.client.get_page::<Vec<Value>>(&next, &[]).expect("a page of the feed");
            if page.body.is_empty() {
                return events;
            }
            events.extend(page.body);
            next = page.next.expect("every page links to the next");
        }
    }

    /// Runs SQL as the database's owner, with triggers off, and gives what it prints.
    #[track_caller]
    pub fn sql(&self, sql: &str) -> String {
        let script = format!("SET session_replication_role = replica;\n{sql}");
        Self::psql(&self.env["DATABASE_URL"], &script).expect(0).text().trim().into()
    }

    /// Like [`Self::sql`], in one transaction in which each hot entry has a row of its own.
    #[track_caller]
    pub fn edit(&self, sql: &str) {
        self.sql(&format!("BEGIN; {LOOSEN} {sql}; COMMIT"));
    }

    /// Sends each part once the one before it has been decided, so that each has runs of verdicts to itself.
    pub fn send_in_turn(&self, parts: impl IntoIterator<Item = Vec<u8>>) {
        for frames in parts {
            self.send(&frames);
            wait_for("the verdicts", || (self.get("/overview")["verdicts"]["pending"] == 0).then_some(()));
        }
    }

    pub fn psql(url: &str, script: &str) -> Ran {
        run(&mut crate::psql::psql(url), script.as_bytes())
    }

    pub fn backend_env(&self) -> BTreeMap<String, String> {
        variables(&self.read("backend.env"))
    }

    /// Starts another backend on the same database, and gives its URL.
    pub fn serve(&self, settings: &[(&str, &str)]) -> (Running, String) {
        let mut command = Command::new(binary());
        command
            .arg("serve")
            .envs(self.backend_env())
            .env("SEALTRAIL_LISTEN", "127.0.0.1:0")
            .envs(settings.iter().copied());
        let log = File::options().create(true).append(true).open(self.path("serve.log")).expect("a log");
        let mut backend = Running(command.stdout(Stdio::piped()).stderr(log).spawn().expect("sealtrail starts"));
        let line = BufReader::new(backend.0.stdout.take().expect("it was piped")).lines().next();
        let line = line.and_then(Result::ok).unwrap_or_else(|| panic!("serve ended: {}", self.read("serve.log")));
        (backend, line.rsplit(' ').next().unwrap_or_default().into())
    }
}

impl Drop for Stack {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", fs::read_to_string(self.path("up.log")).unwrap_or_default());
            let log = fs::read_to_string(self.path("backend.log")).unwrap_or_default();
            log.lines()
                .filter(|line| !line.contains("\"INFO\""))
                .take(20)
                .for_each(|line| eprintln!("backend: {line}"));
        }
    }
}
