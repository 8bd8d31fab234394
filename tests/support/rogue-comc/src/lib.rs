//! A breached native ComC: whoever can read a replica's folder has its keys, and can answer in its name.
//!
//! Stop the replica, then start a [`Rogue`] on its folder. It behaves like the replica in all but its answers.

use std::fs::File;
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use anyhow::{Context, Result, ensure};
use curve25519_dalek::Scalar;
use sealtrail_comc::channel::{Channel, MAX_FRAME, MAX_HELLO};
use sealtrail_comc::identity::Identity;
use sealtrail_comc::message::{Ask, Reply};
use sealtrail_comc::wire::{read_frame, write_frame};
use sealtrail_comc::{Comc, Progress, random};
use sealtrail_comc_client::files;
use sealtrail_host::folder::Folder;
use sealtrail_host::journal::Journal;
use sealtrail_protocol::{Answer, CertificateKey, DeviceId, Request};
use sealtrail_verifier::Mode;

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Lie {
    /// The true points, under a certificate that does not verify
    BadCertificate,
    /// A proof that does not hold, inside a good certificate
    BadProof,
    /// Other points, with a good proof and a good certificate: only another replica can contradict it
    WrongPoints,
}

/// The certificate key in a native replica's folder.
pub fn certificate_key(dir: &Path) -> Result<CertificateKey> {
    let folder = Folder::new(dir);
    Ok(Identity::unseal(&folder.native_platform()?, &files::read(&folder.identity())?)?.certificate_key)
}

/// It lies until it is dropped, and then frees the port and the folder.
pub struct Rogue {
    address: SocketAddr,
    liar: Arc<Liar>,
    server: Option<JoinHandle<()>>,
    _lock: File,
}

impl Rogue {
    /// Listens on the replica's port. With `victims`, it lies only when asked about one of those devices.
    pub fn start(dir: &Path, lie: Lie, victims: &[DeviceId]) -> Result<Self> {
        let folder = Folder::new(dir);
        let settings = folder.settings()?;
        let lock = folder.lock().context("stop the replica first")?;
        ensure!(settings.comc.mode == Mode::Native, "only a native ComC's folder can be opened from outside");
        let platform = folder.native_platform()?;
        let sealed = files::read(&folder.identity())?;
        let honest = Comc::open(&platform, &sealed, false)?;
        let journal = Journal::open(&folder.journal(), |records| {
            Ok(records.iter().try_for_each(|record| honest.load(record))?)
        })?;
        let liar = Arc::new(Liar {
            stolen: Identity::unseal(&platform, &sealed)?,
            honest,
            journal: Mutex::new(journal),
            lie,
            victims: victims.into(),
            told: AtomicU64::new(0),
            stopping: AtomicBool::new(false),
        });
        let listener =
            TcpListener::bind(&settings.listen).with_context(|| format!("cannot listen on {}", settings.listen))?;
        let address = listener.local_addr()?;
        let serving = liar.clone();
        Ok(Self { address, liar, server: Some(thread::spawn(move || serving.serve(&listener))), _lock: lock })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// How many false answers it has given.
    pub fn lies_told(&self) -> u64 {
        self.liar.told.load(Ordering::SeqCst)
    }
}

impl Drop for Rogue {
    fn drop(&mut self) {
        self.liar.stopping.store(true, Ordering::SeqCst);
        // A connection to itself wakes the thread that waits for one.
        if let (Ok(_), Some(server)) = (TcpStream::connect(self.address), self.server.take()) {
            _ = server.join();
        }
    }
}

struct Liar {
    stolen: Identity,
    honest: Comc,
    journal: Mutex<Journal>,
    lie: Lie,
    victims: Vec<DeviceId>,
    told: AtomicU64,
    stopping: AtomicBool,
}

impl Liar {
    fn serve(&self, listener: &TcpListener) {
        thread::scope(|threads| {
            let mut open: Vec<Arc<TcpStream>> = Vec::new();
            for stream in listener.incoming().flatten().take_while(|_| !self.stopping.load(Ordering::SeqCst)) {
                let stream = Arc::new(stream);
                open.retain(|stream| Arc::strong_count(stream) > 1);
                open.push(stream.clone());
                threads.spawn(move || {
                    // An error is a caller that has gone.
                    _ = self.converse(&stream);
                    _ = stream.shutdown(Shutdown::Both);
                });
            }
            open.iter().for_each(|stream| _ = stream.shutdown(Shutdown::Both));
        });
    }

    fn converse(&self, mut stream: &TcpStream) -> Result<()> {
        stream.set_nodelay(true)?;
        let (mut channel, _, welcome) =
            Channel::accept(&self.stolen.channel_secret, &read_frame(&mut stream, MAX_HELLO)?)?;
        write_frame(&mut stream, &welcome)?;
        loop {
            let message = channel.decrypt(&read_frame(&mut stream, MAX_FRAME)?).context("a frame is altered")?;
            let reply = match self.honest_reply(&message)? {
                Reply::Answer(answer) if self.concerns_a_victim(&message) => Reply::Answer(self.falsify(&answer)?),
                reply => reply,
            };
            write_frame(&mut stream, &channel.encrypt(&reply.encode()))?;
        }
    }

    fn honest_reply(&self, message: &[u8]) -> Result<Reply> {
        let mut turn = self.honest.handle(message);
        loop {
            if !turn.records.is_empty() {
                self.journal.lock().expect("no thread has panicked").append(&turn.records)?;
            }
            match turn.progress {
                Progress::Reply(reply) => return Ok(reply),
                Progress::Unfinished(job) => turn = self.honest.resume(job),
            }
        }
    }

    fn concerns_a_victim(&self, message: &[u8]) -> bool {
        let Ok(Ask::Request(request)) = Ask::decode(message) else { return false };
        let is_victim = |device| self.victims.is_empty() || self.victims.contains(device);
        match &Request::decode(request) {
            Ok((_, Request::Receipt { items, .. })) => items.iter().any(|item| is_victim(&item.device)),
            Ok((_, Request::Commitments { device, .. })) => is_victim(device),
            Err(_) => false,
        }
    }

    fn falsify(&self, honest: &[u8]) -> Result<Vec<u8>> {
        let key = &self.stolen.certificate_key;
        let mut answer = Answer::decode(honest)?;
        match self.lie {
            Lie::BadCertificate => answer.certificate = key.certify(b"something else"),
            Lie::BadProof => {
                answer.proof[32] ^= 1;
                answer = Answer::certify(key, answer.statement, answer.proof);
            }
            Lie::WrongPoints => {
                let statement = answer.statement;
                let invented: Vec<_> =
                    statement.points.iter().map(|_| Scalar::from_bytes_mod_order(*random())).collect();
                answer = Answer::make(key, statement.share, statement.subject, &invented, &random());
            }
        }
        self.told.fetch_add(1, Ordering::SeqCst);
        Ok(answer.encode())
    }
}
