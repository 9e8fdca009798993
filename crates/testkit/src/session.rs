//! What lasts as long as the test process: its folders, and the janitor that cleans up after it.
//!
//! Servers held in a static are never dropped, and a killed test runs no code at all. So the janitor is a
//! process of its own, which waits for the pipe from this one to close.

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::{env, fs, io};

use anyhow::{Context, Result, anyhow};
use tempfile::TempDir;

const JANITOR: &str = r#"read -r _; kill -s KILL -- "-$0"; sleep 1; rm -rf "$@""#;

pub(crate) struct Session {
    /// Every server joins this process group, so that one signal ends them all.
    pub group: i32,
    pub logs: PathBuf,
    on_disk: PathBuf,
    in_memory: PathBuf,
    _pipes: [Child; 2],
}

impl Session {
    pub fn get() -> Result<&'static Self> {
        static SESSION: LazyLock<Result<Session>> = LazyLock::new(Session::open);
        SESSION.as_ref().map_err(|error| anyhow!("cannot prepare for tests: {error:#}"))
    }

    fn open() -> Result<Self> {
        let folder_in = |parent: &Path| TempDir::with_prefix_in("scanmill-", parent).map(TempDir::keep);
        let on_disk = folder_in(&env::temp_dir())?;
        let in_memory = folder_in("/dev/shm".as_ref()).unwrap_or_else(|_| on_disk.clone());

        let leader = until_we_end(&mut Command::new("cat"))?;
        let group = i32::try_from(leader.id())?;
        let janitor = until_we_end(
            Command::new("sh").args(["-c", JANITOR, &group.to_string()]).args([&on_disk, &in_memory]),
        )?;

        let logs = profile_dir()?.join("test-logs").join(on_disk.file_name().unwrap_or_default());
        fs::create_dir_all(&logs)?;
        Ok(Self { group, logs, on_disk, in_memory, _pipes: [leader, janitor] })
    }

    pub fn memory_dir(&self) -> Result<TempDir> {
        Ok(TempDir::new_in(&self.in_memory)?)
    }
}

/// Its own process group keeps the program out of reach of the Ctrl-C that ends the test.
fn until_we_end(command: &mut Command) -> io::Result<Child> {
    command.process_group(0).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()
}

/// The folder of the running program's Cargo profile, such as `target/debug`.
pub(crate) fn profile_dir() -> Result<PathBuf> {
    let program = env::current_exe()?;
    let dir = program.ancestors().skip(1).find(|dir| !dir.ends_with("deps"));
    dir.map(Path::to_owned).context("the test program is in no folder")
}

/// An empty folder that is removed when dropped, or else when the test process ends.
pub fn scratch_dir() -> Result<TempDir> {
    Ok(TempDir::new_in(&Session::get()?.on_disk)?)
}
