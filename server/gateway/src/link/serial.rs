//! A serial port, opened again whenever it comes back.

use std::num::NonZeroU32;
use std::os::fd::OwnedFd;
use std::time::Duration;

use anyhow::{Context, bail};
use rustix::fs::{FlockOperation, Mode, OFlags};
use rustix::io::Errno;
use rustix::termios::{self, ControlModes, InputModes, OptionalActions};
use sealtrail_client::backoff::pause;
use sealtrail_spool::log::{self, Fault};

use super::options::Options;
use super::{Link, stream};
use crate::intake::Intake;

const BAUD: u32 = 115_200;
const REOPEN: Duration = Duration::from_millis(250);

pub struct Serial {
    path: String,
    baud: u32,
    acks: bool,
}

impl Serial {
    pub fn parse(spec: &str) -> anyhow::Result<Self> {
        let options = Options::parse(spec, &["baud", "acks"])?;
        let baud = options.number("baud")?.map_or(BAUD, NonZeroU32::get);
        Ok(Self { path: options.target.to_owned(), baud, acks: options.acks()? })
    }

    /// Raw 8N1, with no flow control.
    fn open(&self) -> anyhow::Result<OwnedFd> {
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let port = match rustix::fs::open(&self.path, flags, Mode::empty()) {
            Err(Errno::ACCESS) => bail!("permission denied; on Debian, join the group dialout"),
            port => port?,
        };
        let mut settings = termios::tcgetattr(&port).ok().context("it is not a serial port")?;
        // Two readers would each get half of every frame.
        let locked = rustix::fs::flock(&port, FlockOperation::NonBlockingLockExclusive);
        locked.ok().context("another program has locked it")?;
        settings.make_raw();
        settings.input_modes -= InputModes::IXOFF | InputModes::IXANY;
        settings.control_modes |= ControlModes::CLOCAL | ControlModes::CREAD;
        // With HUPCL a close drops DTR, and the next open resets an Arduino.
        settings.control_modes -= ControlModes::CSTOPB | ControlModes::CRTSCTS | ControlModes::HUPCL;
        settings
            .set_speed(self.baud)
            .and_then(|()| termios::tcsetattr(&port, OptionalActions::Now, &settings))
            .with_context(|| format!("it does not take {} baud", self.baud))?;
        Ok(port)
    }
}

impl Link for Serial {
    fn run(&self, intake: &Intake) {
        let name = format!("serial {}", self.path);
        let mut fault = Fault::default();
        loop {
            match self.open() {
                Ok(port) => {
                    fault.clear();
                    log::info(&name, format_args!("open at {} baud", self.baud));
                    match stream::carry(&name, &port, self.acks, intake) {
                        _ if intake.is_stopping() => {}
                        Ok(()) => log::warn(&name, "unplugged"),
                        Err(error) => log::warn(&name, format_args!("unplugged: {error}")),
                    }
                }
                Err(error) => fault.raise(&name, format!("waiting for the port: {error:#}")),
            }
            if !pause(REOPEN, intake.stop) {
                return;
            }
        }
    }
}
