//! The threads that parse and rewrite findings, away from those that serve watches and renew the Lease.

use std::io::{self, Seek};
use std::num::NonZero;
use std::panic::{AssertUnwindSafe, catch_unwind};

use crossbeam_channel::Sender;
use scanmill_storage::Spool;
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

    /// Runs `work` on a file, from its start, and hands the file back.
    ///
    /// The same file would cause the same panic again, so one is a lasting cause, not an error to retry.
    pub async fn run<T: Send + 'static>(
        &self,
        mut file: Spool,
        work: impl FnOnce(&mut Spool) -> io::Result<T> + Send + 'static,
    ) -> io::Result<(Result<T, String>, Spool)> {
        let (reply, result) = oneshot::channel();
        let work = move || {
            let outcome =
                match catch_unwind(AssertUnwindSafe(|| file.rewind().and_then(|()| work(&mut file)))) {
                    Ok(done) => done.map(Ok),
                    Err(_) => Ok(Err("scanmill has a bug, which its log describes".into())),
                };
            reply.send(outcome.map(|outcome| (outcome, file))).ok();
        };
        self.work.send(Box::new(work)).ok();
        result.await.map_err(io::Error::other)?
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_panic_is_a_lasting_cause_and_costs_no_thread() {
        let threads = Threads::start().unwrap();
        for _ in 0..=threads.count() {
            let (outcome, _) =
                threads.run::<()>(Spool::new(), |_| panic!("a bug in a parser")).await.unwrap();
            assert!(outcome.is_err());
        }
        assert_eq!(threads.run(Spool::new(), |_| Ok(7)).await.unwrap().0, Ok(7));
    }
}
