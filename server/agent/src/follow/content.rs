//! A file's bytes, through its compression if it has any.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;
use std::sync::Mutex;

use rustix::fs::{Mode, OFlags};

use super::listing::{FileId, Listed};
use super::names::Compression;

pub const CHUNK_BYTES: usize = 1 << 16;

/// The devices and inodes of this process's secrets.
static FORBIDDEN: Mutex<Vec<(u64, u64)>> = Mutex::new(Vec::new());

/// Keeps a file from ever being read as a log. Whoever can write a log's folder can put a link to it there.
pub fn forbid(path: &Path) {
    if let Ok(file) = path.metadata() {
        FORBIDDEN.lock().expect("no panic under this lock").push((file.dev(), file.ino()));
    }
}

pub struct Content {
    file: File,
    compression: Option<Compression>,
    /// A decoder, and how many bytes it has given.
    decoder: Option<(Box<dyn Read>, u64)>,
}

impl Content {
    /// Fails if the name has passed to another file since it was listed.
    pub fn open(listed: &Listed) -> io::Result<Self> {
        // Without NONBLOCK, a pipe that took the name would hold the open up for ever.
        let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
        let file = File::from(rustix::fs::open(&listed.path, flags, Mode::empty())?);
        let found = file.metadata()?;
        if FileId::of(&found) != listed.id || !found.is_file() {
            return Err(io::Error::other("it was replaced just now"));
        }
        if FORBIDDEN.lock().expect("no panic under this lock").contains(&(found.dev(), found.ino())) {
            return Err(io::Error::other("it is the signer's own key or token, which must not be published"));
        }
        Ok(Self { file, compression: Compression::of(&listed.path), decoder: None })
    }

    /// The file, unless it is compressed.
    pub fn plain(&self) -> Option<&File> {
        self.compression.is_none().then_some(&self.file)
    }

    /// Fills the buffer, unless the content ends or fails first. An archive is best read in order.
    pub fn read_at(&mut self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        let mut filled = 0;
        while filled < buffer.len() {
            match self.read_some(offset + filled as u64, &mut buffer[filled..]) {
                Ok(0) => break,
                Ok(count) => filled += count,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                // The next read meets the error again.
                Err(_) if filled > 0 => break,
                Err(error) => return Err(error),
            }
        }
        Ok(filled)
    }

    fn read_some(&mut self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        let Some(compression) = self.compression else { return self.file.read_at(buffer, offset) };
        let (mut decoder, given) = match self.decoder.take().filter(|(_, given)| *given <= offset) {
            Some(open) => open,
            None => (self.decode(compression)?, 0),
        };
        let skipped = io::copy(&mut decoder.by_ref().take(offset - given), &mut io::sink())?;
        let count = decoder.read(buffer)?;
        self.decoder = Some((decoder, given + skipped + count as u64));
        Ok(count)
    }

    fn decode(&self, compression: Compression) -> io::Result<Box<dyn Read>> {
        let mut file = self.file.try_clone()?;
        if file.metadata()?.len() == 0 {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        file.rewind()?;
        Ok(match compression {
            Compression::Gzip => Box::new(flate2::read::MultiGzDecoder::new(file)),
            Compression::Zstd => Box::new(zstd::Decoder::new(file)?),
            Compression::Xz => Box::new(lzma_rust2::XzReader::new(io::BufReader::new(file), true)),
            Compression::Bzip2 => Box::new(bzip2::read::MultiBzDecoder::new(file)),
            Compression::Other => return Err(io::Error::other("only gzip, zstd, xz and bzip2 can be unpacked")),
        })
    }

    /// Whether all of this is how `other` starts.
    pub fn is_start_of(&mut self, other: &mut Self) -> io::Result<bool> {
        let (mut ours, mut theirs) = (vec![0; CHUNK_BYTES], vec![0; CHUNK_BYTES]);
        let mut offset = 0;
        loop {
            let count = self.read_at(offset, &mut ours)?;
            if count == 0 {
                return Ok(true);
            }
            if other.read_at(offset, &mut theirs[..count])? < count || ours[..count] != theirs[..count] {
                return Ok(false);
            }
            offset += count as u64;
        }
    }
}
