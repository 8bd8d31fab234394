//! Stopping, starting and breaching a stack's ComCs. Each call returns once the backend has noticed.

use std::fs::File;
use std::process::Stdio;

use rogue_comc::{Lie, Rogue};
use sealtrail_protocol::DeviceId;

use crate::Stack;
use crate::process::{Running, signal, wait_for};

impl Stack {
    /// `names` as in `1a`. It kills them without warning.
    pub fn kill_comcs(&self, names: &[&str]) {
        names.iter().for_each(|name| signal(self.pid(&format!("comc/{name}/pid")), "SIGKILL"));
        names.iter().for_each(|name| self.await_comc(name, false));
    }

    pub fn kill_all_comcs(&self) {
        self.kill_comcs(&["1a", "1b", "2a", "2b", "3a", "3b"]);
    }

    pub fn start_comc(&self, name: &str) -> Running {
        let running = self.spawn_comc(name);
        self.await_comc(name, true);
        running
    }

    /// Starts a ComC on its old port, and does not wait.
    pub fn spawn_comc(&self, name: &str) -> Running {
        let mut command = self.command(&["comc", "serve", "--dir", &format!("comc/{name}")]);
        let log = File::options().append(true).open(self.path("up.log")).expect("the stack has a log");
        Running(command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(log).spawn().expect("sealtrail starts"))
    }

    /// Puts a liar that holds the ComC's keys in its place, until the result is dropped.
    pub fn breach_comc(&self, name: &str, lie: Lie, victims: &[DeviceId]) -> Rogue {
        self.kill_comcs(&[name]);
        let rogue =
            wait_for("the ComC's port", || Rogue::start(&self.path(&format!("comc/{name}")), lie, victims).ok());
        self.await_comc(name, true);
        rogue
    }

    pub fn await_comc(&self, name: &str, reachable: bool) {
        let is_so = |comc: &serde_json::Value| comc["name"] == name && comc["reachable"] == reachable;
        wait_for(&format!("ComC {name}"), || self.get("/comcs")["comcs"].as_array()?.iter().any(is_so).then_some(()));
    }
}
