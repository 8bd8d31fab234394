//! Reading a large file once: the bytes that are judged are the bytes that are hashed.
//!
//! A failure to read ends the file early for its user, and shows in place of the digest. The digest is that of the
//! whole file, however much of it was used.

use std::io::{self, BufRead, Read};

use sha2::{Digest as _, Sha256};

use crate::bag::Digest;
use crate::bag::read::Bag;

const CHUNK_BYTES: usize = 1 << 18;

/// Who unpacks and hashes a file.
#[derive(Clone, Copy)]
pub enum Reading {
    ThisThread,
    #[cfg(feature = "os")]
    OwnThread,
}

impl Reading {
    /// Gives a file to `use_it`, and returns its result with the file's digest.
    pub fn stream<T>(
        self,
        bag: &Bag,
        name: &str,
        use_it: impl FnOnce(&mut dyn BufRead) -> T,
    ) -> (T, io::Result<Digest>) {
        match self {
            Self::ThisThread => on_this_thread(bag, name, use_it),
            #[cfg(feature = "os")]
            Self::OwnThread => on_own_thread(bag, name, use_it),
        }
    }
}

fn on_this_thread<T>(bag: &Bag, name: &str, use_it: impl FnOnce(&mut dyn BufRead) -> T) -> (T, io::Result<Digest>) {
    let mut use_it = Some(use_it);
    let mut result = None;
    let digest = bag.read_with(name, |input| {
        let mut chunks = HashedChunks::new(input);
        result = use_it.take().map(|use_it| use_it(&mut Joined::new(&mut chunks)));
        chunks.digest()
    });
    let on_nothing = || use_it.expect("a file that did not open was not used")(&mut io::empty());
    (result.unwrap_or_else(on_nothing), digest)
}

#[cfg(feature = "os")]
fn on_own_thread<T>(bag: &Bag, name: &str, use_it: impl FnOnce(&mut dyn BufRead) -> T) -> (T, io::Result<Digest>) {
    /// Enough for the reader to stay a whole batch ahead.
    const CHUNKS_AHEAD: usize = 32;

    let (sender, receiver) = std::sync::mpsc::sync_channel(CHUNKS_AHEAD);
    let pump = move |input: &mut dyn Read| {
        let mut chunks = HashedChunks::new(input);
        // With nobody listening, the digest is still wanted.
        _ = chunks.try_for_each(|chunk| sender.send(chunk));
        chunks.digest()
    };
    std::thread::scope(|scope| {
        let reader = scope.spawn(|| bag.read_with(name, pump));
        let result = use_it(&mut Joined::new(receiver.into_iter()));
        (result, reader.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}

/// A file's chunks, up to its end or its first error.
struct HashedChunks<'a> {
    input: &'a mut dyn Read,
    hasher: Sha256,
    error: Option<io::Error>,
}

impl<'a> HashedChunks<'a> {
    fn new(input: &'a mut dyn Read) -> Self {
        Self { input, hasher: Sha256::new(), error: None }
    }

    fn digest(mut self) -> io::Result<Digest> {
        self.by_ref().for_each(drop);
        match self.error {
            Some(error) => Err(error),
            None => Ok(self.hasher.finalize().into()),
        }
    }
}

impl Iterator for HashedChunks<'_> {
    type Item = Vec<u8>;

    fn next(&mut self) -> Option<Vec<u8>> {
        let mut chunk = Vec::with_capacity(CHUNK_BYTES);
        if self.error.is_none() {
            self.error = self.input.take(CHUNK_BYTES as u64).read_to_end(&mut chunk).err();
        }
        self.hasher.update(&chunk);
        (self.error.is_none() && !chunk.is_empty()).then_some(chunk)
    }
}

/// Chunks, read as one stream.
struct Joined<I> {
    chunks: I,
    current: io::Cursor<Vec<u8>>,
}

impl<I> Joined<I> {
    fn new(chunks: I) -> Self {
        Self { chunks, current: io::Cursor::default() }
    }
}

impl<I: Iterator<Item = Vec<u8>>> BufRead for Joined<I> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.current.fill_buf()?.is_empty() {
            self.current = io::Cursor::new(self.chunks.next().unwrap_or_default());
        }
        self.current.fill_buf()
    }

    fn consume(&mut self, length: usize) {
        self.current.consume(length);
    }
}

impl<I: Iterator<Item = Vec<u8>>> Read for Joined<I> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.fill_buf()?.read(buffer)?;
        self.consume(length);
        Ok(length)
    }
}
