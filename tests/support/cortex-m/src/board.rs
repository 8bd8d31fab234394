use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::link::Link;
use super::make::built;

/// As in `sealtrail_microbit.h`. The outbox and the keys are the last of the flash.
const OUTBOX: u32 = 0x3e000;
pub const KEYS: u32 = 0x3f000;
const END: u32 = 0x40000;

#[derive(Clone, Copy, Debug)]
pub enum Core {
    M0,
    M4,
}

impl Core {
    /// Its folder under `target/`, and the prefix of its figures.
    pub fn name(self) -> &'static str {
        match self {
            Self::M0 => "m0",
            Self::M4 => "m4",
        }
    }

    fn machine(self) -> &'static str {
        match self {
            Self::M0 => "microbit",
            Self::M4 => "mps2-an386",
        }
    }
}

/// What the flash holds beside the program.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Flash {
    /// A key image in Intel HEX, in flash that is otherwise erased.
    Provisioned(String),
    Saved(Vec<u8>),
}

impl Flash {
    pub fn erased() -> Self {
        Self::Saved(vec![0xff; (END - OUTBOX) as usize])
    }

    pub fn keys(&self) -> &[u8] {
        let Self::Saved(bytes) = self else { panic!("this flash has not been saved from a board") };
        &bytes[(KEYS - OUTBOX) as usize..]
    }
}

pub struct Board {
    pub uart: Link,
    folder: TempDir,
}

impl Board {
    /// Starts `target/CORE/FIRMWARE.elf`. Each instruction takes 1,024 ns of the board's time.
    pub fn boot(core: Core, firmware: &str, flash: &Flash) -> Self {
        let folder = TempDir::new().expect("a temporary folder");
        let write = |name: &str, bytes: &[u8]| std::fs::write(folder.path().join(name), bytes).expect("a file");
        let mut qemu = Command::new("qemu-system-arm");
        qemu.args(["-M", core.machine(), "-display", "none", "-monitor", "none", "-serial", "stdio"]);
        qemu.args(["-icount", "shift=10", "-qmp", "unix:qmp,server=on,wait=off"]);
        qemu.arg("-kernel").arg(built(&format!("{}/{firmware}.elf", core.name())));
        qemu.args(["-device", &format!("loader,file=flash.bin,addr={OUTBOX},force-raw=on")]);
        match flash {
            Flash::Saved(bytes) => write("flash.bin", bytes),
            Flash::Provisioned(image) => {
                write("flash.bin", &[0xff; (KEYS - OUTBOX) as usize]);
                write("key.hex", image.as_bytes());
                qemu.args(["-device", "loader,file=key.hex"]);
            }
        }
        Self { uart: Link::spawn(qemu.current_dir(&folder)), folder }
    }

    /// Freezes the core wherever it is, saves the flash, and kills QEMU. Gives the flash and all that the UART sent.
    pub fn cut_power(self) -> (Flash, Vec<u8>) {
        let mut socket = UnixStream::connect(self.folder.path().join("qmp")).expect("QEMU's control socket");
        let mut replies = BufReader::new(socket.try_clone().expect("a socket")).lines();
        let save = json!({"val": OUTBOX, "size": END - OUTBOX, "filename": "saved.bin"});
        for (command, arguments) in [("qmp_capabilities", json!({})), ("stop", json!({})), ("memsave", save)] {
            writeln!(socket, "{}", json!({"execute": command, "arguments": arguments})).expect("QEMU listens");
            let reply = (replies.by_ref().map_while(Result::ok))
                .filter_map(|line| serde_json::from_str::<Value>(&line).ok())
                .find(|reply| reply.get("return").or(reply.get("error")).is_some());
            assert!(reply.as_ref().is_some_and(|reply| reply.get("return").is_some()), "{command}: {reply:?}");
        }
        let saved = std::fs::read(self.folder.path().join("saved.bin")).expect("the saved flash");
        (Flash::Saved(saved), self.uart.kill())
    }
}
