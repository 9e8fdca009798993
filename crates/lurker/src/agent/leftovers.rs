//! Clears away what one scan has left, so that the next cannot meet it.

use std::{fs, io, path::Path, time::Duration};

use nix::{
    errno::Errno,
    sys::{
        prctl,
        signal::{Signal, kill},
        wait::{WaitPidFlag, WaitStatus, waitpid},
    },
    unistd::Pid,
};
use tokio::time::{Instant, sleep};

const KILL_PATIENCE: Duration = Duration::from_secs(10);

/// Makes every process whose parent ends a child of the agent, even where the agent is not PID 1.
pub fn adopt_orphans() -> nix::Result<()> {
    prctl::set_child_subreaper(true)
}

/// Kills the agent's children, and those that it inherits from them, until it has none.
pub async fn end_processes() -> io::Result<()> {
    let deadline = Instant::now() + KILL_PATIENCE;
    while Instant::now() < deadline {
        match waitpid(None, Some(WaitPidFlag::WNOHANG)) {
            Err(Errno::ECHILD) => return Ok(()),
            Ok(WaitStatus::StillAlive) => {
                for child in fs::read_dir("/proc")?.filter_map(|entry| as_child(&entry.ok()?.path())) {
                    kill(child, Signal::SIGKILL).ok();
                }
                sleep(Duration::from_millis(1)).await;
            }
            _ => {}
        }
    }
    Err(io::Error::other("one of its processes cannot be killed"))
}

/// The process that has this folder in `/proc`, if the agent is its parent.
fn as_child(folder: &Path) -> Option<Pid> {
    let process = folder.file_name()?.to_str()?.parse().ok()?;
    let stat = fs::read(folder.join("stat")).ok()?;
    // The parent is the second field after the program's name, which may hold anything.
    let parent: u32 = String::from_utf8_lossy(&stat).rsplit_once(") ")?.1.split(' ').nth(1)?.parse().ok()?;
    (parent == std::process::id()).then_some(Pid::from_raw(process))
}

/// The folder itself is a mount, and stays.
pub fn empty(folder: &Path) -> io::Result<()> {
    fs::read_dir(folder)?.try_for_each(|entry| {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            fs::remove_dir_all(entry.path())
        } else {
            fs::remove_file(entry.path())
        }
    })
}
