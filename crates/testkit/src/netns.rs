//! Moves threads between the machine's network and a private one.
//!
//! A network namespace belongs to a thread. The threads and processes that it starts inherit it.

use std::fs::File;
use std::sync::OnceLock;
use std::thread;

use anyhow::{Result, anyhow};
use nix::sched::{CloneFlags, setns, unshare};

const OWN: &str = "/proc/thread-self/ns/net";

/// The machine's network, remembered when the first private one is made.
static MACHINE: OnceLock<File> = OnceLock::new();

/// A network with no way out. It vanishes with the last process that uses it.
pub(crate) struct PrivateNetwork(File);

impl PrivateNetwork {
    /// Makes the network and runs `configure` in it.
    pub fn create(configure: impl FnOnce() -> Result<()> + Send) -> Result<Self> {
        let machine = File::open(OWN)?;
        MACHINE.get_or_init(|| machine);
        on_new_thread(|| {
            unshare(CloneFlags::CLONE_NEWNET)?;
            configure()?;
            Ok(Self(File::open(OWN)?))
        })
    }

    /// Moves the calling thread in.
    pub fn enter(&self) -> Result<()> {
        Ok(setns(&self.0, CloneFlags::CLONE_NEWNET)?)
    }
}

/// Runs `work` in the machine's network, wherever the calling thread is.
pub(crate) fn outside<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    on_new_thread(|| {
        if let Some(machine) = MACHINE.get() {
            setns(machine, CloneFlags::CLONE_NEWNET)?;
        }
        work()
    })
}

fn on_new_thread<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    thread::scope(|scope| scope.spawn(work).join()).map_err(|_| anyhow!("the thread panicked"))?
}
