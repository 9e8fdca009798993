//! How the store spends its memory. Every connection costs little and about the same, so their number is all
//! that follows from the limit.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// The most that one read or write moves in a crowd, and the most that a request's headers may take.
pub(super) const CHUNK_BYTES: usize = 32 << 10;
/// Linux doubles this, and charges it to the container. Left alone it grows to megabytes for each socket.
pub(super) const SOCKET_BUFFER_BYTES: u32 = 64 << 10;
/// Threads that read the volume, and as many again that write to it.
pub(super) const THREADS_PER_LANE: usize = 32;

const WIDE_CHUNK_BYTES: usize = 256 << 10;
/// Each holds up to two wide chunks.
const WIDE_TRANSFERS: usize = 16;

/// The program itself, its threads and the wide chunks.
const FIXED_BYTES: u64 = 32 << 20;
/// An upload costs most: it measures five chunks, in buffers and state, and the sixth is a margin. A transfer
/// goes one way, so it fills one of its socket's two buffers.
const CONNECTION_BYTES: u64 = 6 * CHUNK_BYTES as u64 + 2 * SOCKET_BUFFER_BYTES as u64;
/// TLS keeps a chunk on its way out, and two records on their way in.
const TLS_BYTES: u64 = 2 * CHUNK_BYTES as u64;
const FEWEST_CONNECTIONS: usize = 16;
/// A container without a limit is told its node's memory, which is not the store's to fill.
const MOST_CONNECTIONS: usize = 16_384;

/// How many connections fit into `memory_limit` bytes.
pub(super) fn connections(memory_limit: u64, has_tls: bool) -> usize {
    let each = CONNECTION_BYTES + if has_tls { TLS_BYTES } else { 0 };
    let fitting = memory_limit.saturating_sub(FIXED_BYTES) / each;
    usize::try_from(fitting).unwrap_or(usize::MAX).clamp(FEWEST_CONNECTIONS, MOST_CONNECTIONS)
}

/// Each chunk costs a trip to another thread, so the first few transfers get wide ones. Nobody waits for them.
pub(super) struct WideChunks(Arc<Semaphore>);

/// The size of one transfer's chunks, held for as long as it runs.
pub(super) struct ChunkSize(Option<OwnedSemaphorePermit>);

impl WideChunks {
    pub fn new() -> Self {
        Self(Arc::new(Semaphore::new(WIDE_TRANSFERS)))
    }

    pub fn if_spare(&self) -> ChunkSize {
        ChunkSize(Arc::clone(&self.0).try_acquire_owned().ok())
    }
}

impl ChunkSize {
    pub fn bytes(&self) -> usize {
        if self.0.is_some() { WIDE_CHUNK_BYTES } else { CHUNK_BYTES }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_number_of_connections_follows_the_memory_limit() {
        assert_eq!(
            [1, 256 << 20, 512 << 20, u64::MAX].map(|it| connections(it, false)),
            [16, 716, 1536, 16_384]
        );
        assert_eq!(connections(256 << 20, true), 597);
    }
}
