//! The buffer between asynchronous transfers and synchronous parsers and hooks.

use std::{
    fs::File,
    io::{self, BufReader, Cursor, Read, Seek, SeekFrom, Write},
};

use bytes::Bytes;

use crate::{Body, Digester};

const MEMORY_LIMIT: u64 = 1 << 20;

/// A scratch file that stays in memory up to 1 MiB and then moves to an unnamed file in `TMPDIR`.
///
/// Like a `File` it blocks and does not buffer: wrap it in a `BufReader` or `BufWriter`, and `rewind` it to
/// read it again.
#[derive(Debug)]
pub struct Spool(Backing);

#[derive(Debug)]
enum Backing {
    Memory(Cursor<Vec<u8>>),
    Disk(File),
}

impl Spool {
    pub fn new() -> Self {
        Self(Backing::Memory(Cursor::default()))
    }

    /// The whole content as an upload, wherever the position is. Do not write while the upload runs.
    pub fn body(&self) -> io::Result<Body> {
        match &self.0 {
            Backing::Memory(memory) => Ok(memory.get_ref().clone().into()),
            Backing::Disk(file) => Body::file(file.try_clone()?),
        }
    }

    /// The digest of the whole content. It leaves the spool rewound.
    pub fn digest(&mut self) -> io::Result<String> {
        let mut digester = Digester::default();
        self.rewind()?;
        io::copy(&mut BufReader::with_capacity(64 << 10, &mut *self), &mut digester)?;
        self.rewind().map(|()| digester.finish())
    }

    /// Writes `chunk` without blocking the runtime.
    pub(crate) async fn append(mut self, chunk: Bytes) -> io::Result<Self> {
        let fits = self.fits_in_memory(chunk.len());
        let write = move || self.write_all(&chunk).map(|()| self);
        if fits { write() } else { tokio::task::spawn_blocking(write).await? }
    }

    fn fits_in_memory(&self, more: usize) -> bool {
        matches!(&self.0, Backing::Memory(memory) if memory.position().saturating_add(more as u64) <= MEMORY_LIMIT)
    }

    fn backing(&mut self) -> &mut dyn Medium {
        match &mut self.0 {
            Backing::Memory(memory) => memory,
            Backing::Disk(file) => file,
        }
    }
}

trait Medium: Read + Write + Seek {}
impl<T: Read + Write + Seek> Medium for T {}

impl Default for Spool {
    fn default() -> Self {
        Self::new()
    }
}

impl Read for Spool {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.backing().read(buffer)
    }
}

impl Seek for Spool {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.backing().seek(to)
    }
}

impl Write for Spool {
    fn write(&mut self, data: &[u8]) -> io::Result<usize> {
        if let Backing::Memory(memory) = &self.0
            && !self.fits_in_memory(data.len())
        {
            let mut file = tempfile::tempfile()?;
            file.write_all(memory.get_ref())?;
            file.seek(SeekFrom::Start(memory.position()))?;
            self.0 = Backing::Disk(file);
        }
        self.backing().write(data)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.backing().flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spool_reads_back_the_same_on_both_sides_of_the_memory_limit() {
        for (size, on_disk) in [(0, false), (1 << 20, false), ((1 << 20) + 1, true)] {
            let mut content = vec![0; size];
            fastrand::Rng::with_seed(1).fill(&mut content);
            let mut spool = Spool::new();
            content.chunks(100_000).for_each(|chunk| spool.write_all(chunk).unwrap());
            assert_eq!(matches!(spool.0, Backing::Disk(_)), on_disk);
            assert_eq!(spool.body().unwrap().size(), size as u64);
            for _ in 0..2 {
                let mut read = Vec::new();
                spool.rewind().unwrap();
                spool.read_to_end(&mut read).unwrap();
                assert!(read == content);
            }
        }
    }
}
