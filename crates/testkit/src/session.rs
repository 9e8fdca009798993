//! What lasts as long as the test process: its folders, and the janitor that cleans up after it.
//!
//! Servers held in a static are never dropped, and a killed test runs no code at all. So the janitor is a
//! process of its own, which waits for the pipe from this one to close.

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::time::Duration;
use std::{env, io};

use anyhow::{Context, Result, anyhow};
use tempfile::TempDir;

const JANITOR: &str = r#"read -r _; kill -s KILL -- "-$0"; sleep 1; rm -rf "$@""#;

pub(crate) struct Session {
    /// Every server joins this process group, so that one signal ends them all.
    pub group: i32,
    pub logs: PathBuf,
    on_disk: Folder,
    in_memory: Folder,
    _pipes: [Child; 2],
}

impl Session {
    pub fn get() -> Result<&'static Self> {
        static SESSION: LazyLock<Result<Session>> = LazyLock::new(Session::open);
        SESSION.as_ref().map_err(|error| anyhow!("cannot prepare for tests: {error:#}"))
    }

    fn open() -> Result<Self> {
        let on_disk = Folder::create_in(&env::temp_dir())?;
        let in_memory =
            Folder::create_in("/dev/shm".as_ref()).or_else(|_| Folder::create_in(&on_disk.path))?;

        let leader = until_we_end(&mut Command::new("cat"))?;
        let group = i32::try_from(leader.id())?;
        let janitor = until_we_end(
            Command::new("sh")
                .args(["-c", JANITOR, &group.to_string()])
                .args([&on_disk.path, &in_memory.path]),
        )?;

        let logs = profile_dir()?.join("test-logs").join(on_disk.path.file_name().unwrap_or_default());
        fs::create_dir_all(&logs)?;
        Ok(Self { group, logs, on_disk, in_memory, _pipes: [leader, janitor] })
    }

    pub fn memory_dir(&self) -> Result<TempDir> {
        Ok(TempDir::new_in(&self.in_memory.path)?)
    }
}

/// A folder that is locked for as long as its test process lives.
struct Folder {
    path: PathBuf,
    _lock: File,
}

impl Folder {
    const PREFIX: &str = "scanmill-testkit-";

    fn create_in(parent: &Path) -> io::Result<Self> {
        for entry in fs::read_dir(parent)?.flatten() {
            if entry.file_name().to_string_lossy().starts_with(Self::PREFIX) {
                // This fails for a folder that is in use, or is another user's.
                let _ = Self::remove_if_abandoned(&entry.path());
            }
        }
        let path = TempDir::with_prefix_in(Self::PREFIX, parent)?.keep();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o700))?;
        let lock = File::open(&path)?;
        lock.lock()?;
        Ok(Self { path, _lock: lock })
    }

    /// Cleans up after a run whose janitor was killed with it. A young folder may not be locked yet.
    fn remove_if_abandoned(path: &Path) -> Result<()> {
        let folder = File::open(path)?;
        if folder.metadata()?.modified()?.elapsed()? > Duration::from_mins(1) {
            folder.try_lock()?;
            fs::remove_dir_all(path)?;
        }
        Ok(())
    }
}

/// Starts a program whose standard input closes when this process ends.
/// Its own process group keeps the program out of reach of the Ctrl-C that ends the test.
pub(crate) fn until_we_end(command: &mut Command) -> io::Result<Child> {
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
    Ok(TempDir::new_in(&Session::get()?.on_disk.path)?)
}
