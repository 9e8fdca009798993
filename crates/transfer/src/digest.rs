//! The digest by which a reader knows that a stored file has not changed.

use std::io::{self, Read, Write};

use ring::digest::{Context, SHA256};

/// Write a file's content into it.
pub struct Digester(Context);

impl Digester {
    pub fn update(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    /// `reader`, with all that is read from it going into the digest.
    pub fn following(&mut self, reader: impl Read) -> impl Read {
        Followed(reader, self)
    }

    /// As in `sha256:9f86…`.
    pub fn finish(self) -> String {
        format!("sha256:{}", hex::encode(self.0.finish()))
    }
}

impl Default for Digester {
    fn default() -> Self {
        Self(Context::new(&SHA256))
    }
}

impl Write for Digester {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct Followed<'a, R>(R, &'a mut Digester);

impl<R: Read> Read for Followed<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|&read| self.1.update(&buffer[..read]))
    }
}
