//! The threads that parse and rewrite findings, away from those that serve watches and renew the Lease.

use std::io;
use std::num::NonZero;
use std::panic::{AssertUnwindSafe, catch_unwind};

use crossbeam_channel::Sender;
use tokio::sync::oneshot;

type Work = Box<dyn FnOnce() + Send>;

pub struct Threads {
    /// Unbounded, because the lanes bound how many reconciles can be waiting here.
    work: Sender<Work>,
    count: usize,
}

impl Threads {
    pub fn start() -> io::Result<Self> {
        let count = std::thread::available_parallelism().map_or(1, NonZero::get).clamp(2, 8) + 1;
        let (work, queue) = crossbeam_channel::unbounded::<Work>();
        for _ in 0..count {
            let queue = queue.clone();
            std::thread::Builder::new()
                .name("findings".into())
                .spawn(move || queue.iter().for_each(|work| work()))?;
        }
        Ok(Self { work, count })
    }

    pub fn count(&self) -> usize {
        self.count
    }

    /// A panic in `work` is an error for its caller, and the thread lives on.
    pub async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        let (reply, result) = oneshot::channel();
        let work = move || drop(catch_unwind(AssertUnwindSafe(work)).map(|result| reply.send(result)));
        self.work.send(Box::new(work)).ok();
        result.await.unwrap_or_else(|_| Err(io::Error::other("working on the findings caused a panic")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn panics_cost_no_thread() {
        let threads = Threads::start().unwrap();
        for _ in 0..=threads.count() {
            assert!(threads.run::<()>(|| panic!("a bug in a parser")).await.is_err());
        }
        assert_eq!(threads.run(|| Ok(7)).await.unwrap(), 7);
    }
}
