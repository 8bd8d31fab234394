//! One session of `psql` for a whole history. Starting one for each statement would take most of the test's time.

use std::cell::RefCell;
use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use sealtrail_stack::Running;

const END: &str = "end of script";

pub struct Psql(RefCell<Running>);

impl Psql {
    pub fn connect(url: &str) -> Self {
        let mut command = Command::new("psql");
        command.args(["-XqAt", "-v", "ON_ERROR_STOP=1", url]).stdin(Stdio::piped()).stdout(Stdio::piped());
        Self(RefCell::new(Running(command.spawn().expect("psql starts"))))
    }

    /// Gives what the script prints. An error goes to standard error, and ends the test.
    pub fn run(&self, script: &str) -> String {
        let process = &mut self.0.borrow_mut().0;
        writeln!(process.stdin.as_mut().unwrap(), "{script};\n\\echo {END}").unwrap();
        let mut printed = String::new();
        for line in BufReader::new(process.stdout.as_mut().unwrap()).lines().map(Result::unwrap) {
            if line == END {
                return printed;
            }
            printed += &line;
        }
        panic!("psql failed at: {script}")
    }
}
