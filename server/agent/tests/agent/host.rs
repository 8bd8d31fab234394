//! A folder with a key, in which the agent runs, and the backend that it uploads to.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Output};

use rustix::process::{Pid, Signal, kill_process};
use sealtrail_power_cuts::judge::{Judge, check_one_signature_an_index, entries, index_of};
use sealtrail_protocol::Entry;
use sealtrail_protocol::content::{Loss, LossCause};
use serde_json::Value;
use tempfile::TempDir;

use crate::support::{Backend, Process, TOKEN, wait_until};

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_sealtrail-agent");

pub struct Host {
    pub judge: Judge,
    pub backend: Backend,
    pub folder: TempDir,
}

#[derive(Debug, PartialEq)]
pub struct Logged {
    pub source: String,
    pub severity: u8,
    pub time: u64,
    pub text: Vec<u8>,
    pub parts: usize,
}

pub struct Agent(pub Process);

impl Agent {
    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.0.0), signal).unwrap();
    }

    pub fn end(mut self) -> Option<i32> {
        wait_until("the agent ends", || self.0.0.try_wait().unwrap().is_some());
        self.0.0.wait().unwrap().code()
    }

    pub fn stop(self) {
        self.signal(Signal::TERM);
        assert_eq!(self.end(), Some(0));
    }
}

impl Host {
    pub fn new() -> Self {
        Self::with(Judge::with_epoch_length(256))
    }

    pub fn with(judge: Judge) -> Self {
        let host = Self { judge, backend: Backend::start(), folder: TempDir::new().unwrap() };
        fs::write(host.path("key"), &*host.judge.factory.key_file().unwrap()).unwrap();
        host
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn append(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        File::options().create(true).append(true).open(self.path(name)).unwrap().write_all(bytes.as_ref()).unwrap();
    }

    pub fn command(&self, words: &str) -> Command {
        let mut words = words.split_whitespace();
        let mut command = Command::new(words.next().unwrap());
        command.args(words).current_dir(&self.folder).env("TZ", "UTC");
        command.env("SEALTRAIL_URL", &self.backend.http.url).env("SEALTRAIL_TOKEN", TOKEN);
        command
    }

    #[track_caller]
    pub fn run(&self, words: &str) -> Output {
        let output = self.command(words).output().unwrap();
        assert!(output.status.success(), "{words}: {output:?}");
        output
    }

    pub fn spawn(&self, command: &mut Command) -> Agent {
        let log = File::options().create(true).append(true).open(self.path("agent.out")).unwrap();
        Agent(Process(command.stderr(log).spawn().unwrap()))
    }

    pub fn start_under(&self, wrapper: &str, arguments: &str) -> Agent {
        self.spawn(&mut self.command(&format!("{wrapper} {PROGRAM} --key key --spool spool {arguments}")))
    }

    pub fn start(&self, arguments: &str) -> Agent {
        self.start_under("", arguments)
    }

    pub fn start_with(&self, settings: &str) -> Agent {
        fs::write(self.path("agent.toml"), settings).unwrap();
        self.start("--config agent.toml")
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.path("agent.out")).unwrap_or_default()
    }

    pub fn status(&self) -> Value {
        let output = self.command(&format!("{PROGRAM} status --spool spool --json")).output().unwrap();
        serde_json::from_slice(&output.stdout).unwrap_or_default()
    }

    pub fn await_fault(&self, words: &str) {
        wait_until(words, || self.status()["faults"].to_string().contains(words));
    }

    /// Waits until the agent has looked at its inputs, and has committed what it saw.
    pub fn await_start(&self) {
        wait_until("the agent reports", || self.status()["inputs"].as_array().is_some_and(|inputs| !inputs.is_empty()));
    }

    fn entries(&self) -> BTreeMap<u32, Vec<u8>> {
        let entries = entries(&self.backend.store().frames.concat());
        check_one_signature_an_index(&entries).unwrap();
        entries.into_iter().map(|entry| (index_of(&entry), entry)).collect()
    }

    pub fn read<T>(&self, take: impl Fn(Entry) -> Option<T>) -> Vec<T> {
        self.entries().values().filter_map(|entry| take(Entry::decode(entry).unwrap())).collect()
    }

    /// The whole messages that the backend has, in the order of their ends.
    pub fn messages(&self) -> Vec<Logged> {
        let mut begun = BTreeMap::new();
        let mut whole = Vec::new();
        for entry in self.entries().values().map(|entry| Entry::decode(entry).unwrap()) {
            let Some(message) = entry.message() else { continue };
            let first = message.part.map_or(entry.header.index, |part| part.first_index);
            let (source, severity, time) = (message.source.unwrap().into(), entry.header.severity(), entry.header.time);
            let logged = begun.entry(first).or_insert(Logged { source, severity, time, text: Vec::new(), parts: 0 });
            assert_eq!(message.part.map_or(0, |part| part.number.into()), logged.parts);
            logged.text.extend(message.text);
            logged.parts += 1;
            whole.extend(message.part.is_none_or(|part| part.is_last).then(|| begun.remove(&first).unwrap()));
        }
        whole
    }

    pub fn lines(&self) -> Vec<String> {
        self.messages().iter().map(|message| String::from_utf8_lossy(&message.text).into_owned()).collect()
    }

    #[track_caller]
    pub fn await_line(&self, line: &str) {
        let needle = line.as_bytes();
        wait_until(&format!("{line:.80} arrives"), || {
            self.backend.store().frames.iter().rev().any(|frame| memchr::memmem::find(frame, needle).is_some())
                && self.lines().iter().any(|it| it.ends_with(line))
        });
    }

    pub fn losses(&self) -> Vec<Loss> {
        self.read(|entry| entry.loss())
    }

    pub fn loss_causes(&self) -> Vec<LossCause> {
        self.losses().iter().map(|loss| loss.cause).collect()
    }

    #[track_caller]
    pub fn expect_clean_audit(&mut self) {
        let audit = self.judge.check_audit(&self.backend.store().frames.concat()).unwrap();
        assert_eq!((audit.report.exit_status(true), audit.findings()), (0, vec![]));
        assert_eq!(self.losses(), []);
    }
}

pub fn numbered(word: &str, numbers: std::ops::Range<usize>) -> Vec<String> {
    numbers.map(|number| format!("{word} {number}")).collect()
}

pub fn text(lines: &[String]) -> String {
    lines.iter().map(|line| format!("{line}\n")).collect()
}
