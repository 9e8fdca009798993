//! What an upload sends: content of known length that can be sent again.

use std::{fs::File, io, os::unix::fs::FileExt, sync::Arc};

use bytes::Bytes;
use futures::{Stream, stream};

const CHUNK_BYTES: usize = 256 << 10;

/// Bytes in memory or an open file. Cloning is cheap.
#[derive(Debug, Clone)]
pub struct Body {
    source: Source,
    size: u64,
}

#[derive(Debug, Clone)]
enum Source {
    Memory(Bytes),
    File(Arc<File>),
}

impl Body {
    /// The file from its start to its present end. Its position is neither used nor moved.
    pub fn file(file: File) -> io::Result<Self> {
        Ok(Self { size: file.metadata()?.len(), source: Source::File(Arc::new(file)) })
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    pub fn chunks(self) -> impl Stream<Item = io::Result<Bytes>> + Send + 'static {
        self.chunks_of(CHUNK_BYTES)
    }

    /// The content in chunks of at most `size` bytes. Each is read only when it is asked for.
    pub fn chunks_of(self, size: usize) -> impl Stream<Item = io::Result<Bytes>> + Send + 'static {
        stream::try_unfold((self, 0), move |(body, offset)| async move {
            let length = usize::try_from(body.size - offset).map_or(size, |left| left.min(size));
            if length == 0 {
                return Ok(None);
            }
            let chunk = body.source.read(offset, length).await?;
            Ok(Some((chunk, (body, offset + length as u64))))
        })
    }
}

impl Source {
    async fn read(&self, offset: u64, length: usize) -> io::Result<Bytes> {
        match self {
            Self::Memory(bytes) => {
                let start = usize::try_from(offset).map_err(io::Error::other)?;
                Ok(bytes.slice(start..start + length))
            }
            Self::File(file) => {
                let (file, mut chunk) = (Arc::clone(file), vec![0; length]);
                tokio::task::spawn_blocking(move || {
                    file.read_exact_at(&mut chunk, offset).map(|()| chunk.into())
                })
                .await?
            }
        }
    }
}

impl<T: Into<Bytes>> From<T> for Body {
    fn from(content: T) -> Self {
        let bytes = content.into();
        Self { size: bytes.len() as u64, source: Source::Memory(bytes) }
    }
}
