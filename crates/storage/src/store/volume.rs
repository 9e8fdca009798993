//! Files on disk. A file is whole and synced before it gets its name, so a crash never leaves part of one.
//!
//! Everything here blocks.

use std::{
    fs::{self, File, Metadata},
    hash::{BuildHasher, RandomState},
    io::{self, ErrorKind, Write},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::SystemTime,
};

use nix::sys::statvfs::statvfs;
use parking_lot::{Mutex, MutexGuard, RwLock};
use tempfile::NamedTempFile;

use super::{
    owners::Owners,
    shares::{Shares, Space},
};
use crate::Key;

/// Syncing along the way keeps the last sync short, so a client does not take it for a stall.
const SYNC_EVERY_BYTES: usize = 64 << 20;

/// Marks the files that a start may remove, in case the folder is not ours alone.
const DRAFT_PREFIX: &str = "scanmill-draft-";

pub(super) struct Volume {
    files: PathBuf,
    incoming: PathBuf,
    /// Shared while a file moves into a folder; exclusive while an empty folder is removed.
    folders: RwLock<()>,
    /// One of them is held from the look at a file until it is replaced or removed.
    names: (RandomState, [Mutex<()>; 32]),
    owners: Owners,
    pub shares: Shares,
}

/// What an upload may replace.
pub(super) enum Condition {
    Anything,
    Nothing,
    Version(String),
}

/// An upload in progress. Dropping it removes it.
pub(super) struct Draft {
    file: NamedTempFile,
    unsynced: usize,
}

impl Draft {
    pub fn write(&mut self, data: &[u8]) -> io::Result<()> {
        self.file.as_file().write_all(data)?;
        self.unsynced += data.len();
        if self.unsynced >= SYNC_EVERY_BYTES {
            self.file.as_file().sync_data()?;
            self.unsynced = 0;
        }
        Ok(())
    }
}

impl Volume {
    /// Drops the uploads that an earlier process left unfinished.
    pub fn open(root: &Path, capacity: Option<u64>) -> io::Result<Self> {
        let volume = Self {
            files: root.join("files"),
            incoming: root.join("incoming"),
            folders: RwLock::default(),
            names: Default::default(),
            owners: Owners::new(root),
            shares: Shares::new(capacity),
        };
        fs::create_dir_all(&volume.incoming)?;
        fs::create_dir_all(&volume.files)?;
        File::open(root)?.sync_all()?;
        for entry in fs::read_dir(&volume.incoming)? {
            let entry = entry?;
            if entry.file_name().as_encoded_bytes().starts_with(DRAFT_PREFIX.as_bytes()) {
                unless_absent(fs::remove_file(entry.path()))?;
            }
        }
        // A volume that cannot be written is better found now than after a scan. A full one can still serve.
        match volume.draft() {
            Err(error) if !matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded) => {
                Err(error)
            }
            _ => Ok(volume),
        }
    }

    pub fn read(&self, key: &Key) -> io::Result<Option<(File, Metadata)>> {
        let Some(file) = unless_absent(File::open(self.files.join(key.as_str())))? else {
            // A volume that has gone away must not read as a file that was never stored.
            return fs::metadata(&self.files).map(|_| None);
        };
        let metadata = file.metadata()?;
        Ok(metadata.is_file().then_some((file, metadata)))
    }

    pub fn draft(&self) -> io::Result<Draft> {
        Ok(Draft { file: NamedTempFile::with_prefix_in(DRAFT_PREFIX, &self.incoming)?, unsynced: 0 })
    }

    /// Whether a file can be written at this moment.
    pub fn probe(&self) -> io::Result<()> {
        self.draft()?.write(b"probe")
    }

    pub fn disk(&self) -> io::Result<Space> {
        let disk = statvfs(&self.files)?;
        #[allow(clippy::useless_conversion, reason = "the widths differ between systems")]
        let bytes = |blocks| u64::from(blocks).saturating_mul(disk.fragment_size().into());
        Ok(Space { total: bytes(disk.blocks()), free: bytes(disk.blocks_available()) })
    }

    /// `None` if the condition does not hold.
    pub fn commit(&self, draft: Draft, key: &Key, condition: &Condition) -> io::Result<Option<Metadata>> {
        let (path, file) = (self.files.join(key.as_str()), draft.file.as_file());
        // The kernel's own stamps tick in milliseconds, which is too coarse for `version`.
        file.set_modified(SystemTime::now())?;
        file.sync_all()?;
        let metadata = file.metadata()?;
        {
            let (_name, old) = (self.hold_name(key), self.describe(key)?);
            let holds = match condition {
                Condition::Anything => true,
                Condition::Nothing => old.is_none(),
                Condition::Version(wanted) => old.as_ref().is_some_and(|old| version(old) == *wanted),
            };
            if !holds {
                return Ok(None);
            }
            let is_newly_owned = key.owner().map(|owner| self.owners.note(owner, key)).transpose()?;
            let _keep_folders = self.folders.read();
            fs::create_dir_all(path.parent().unwrap_or(&self.files))?;
            draft.file.persist(&path)?;
            if let Some(owner) = key.owner() {
                self.shares.add_file(owner, metadata.len());
                if let (Some(false), Some(old)) = (is_newly_owned, old) {
                    self.shares.remove_file(owner, old.len());
                }
            }
        }
        self.folders_of(&path).chain([&*self.files]).try_for_each(sync_folder)?;
        Ok(Some(metadata))
    }

    pub fn delete(&self, key: &Key) -> io::Result<()> {
        let path = self.files.join(key.as_str());
        {
            let _name = self.hold_name(key);
            let Some(old) = self.describe(key)? else { return Ok(()) };
            unless_absent(fs::remove_file(&path))?;
            if let Some(owner) = key.owner().filter(|owner| self.owners.forget(owner, key)) {
                self.shares.remove_file(owner, old.len());
            }
        }
        let kept = self.folders_of(&path).find(|folder| !self.remove_if_empty(folder));
        sync_folder(kept.unwrap_or(&self.files))
    }

    /// Counts what each namespace has stored, and removes the empty folders that a crash left behind, for as
    /// long as `wanted` says so.
    pub fn take_stock(&self, wanted: &dyn Fn() -> bool) -> io::Result<()> {
        self.owners.review(wanted, |owner, key| match self.describe(key) {
            Ok(file) => file.inspect(|file| self.shares.add_file(owner, file.len())).is_some(),
            Err(_) => true,
        })?;
        self.sweep_below(&self.files, wanted)
    }

    fn describe(&self, key: &Key) -> io::Result<Option<Metadata>> {
        Ok(unless_absent(fs::metadata(self.files.join(key.as_str())))?.filter(Metadata::is_file))
    }

    fn hold_name(&self, key: &Key) -> MutexGuard<'_, ()> {
        let (hasher, locks) = &self.names;
        locks[usize::from(hasher.hash_one(key.as_str()).to_le_bytes()[0]) % locks.len()].lock()
    }

    fn sweep_below(&self, folder: &Path, wanted: &dyn Fn() -> bool) -> io::Result<()> {
        for entry in unless_absent(fs::read_dir(folder))?.into_iter().flatten().take_while(|_| wanted()) {
            let entry = entry?;
            if entry.file_type()?.is_dir() {
                self.sweep_below(&entry.path(), wanted)?;
                self.remove_if_empty(&entry.path());
            }
        }
        Ok(())
    }

    fn remove_if_empty(&self, folder: &Path) -> bool {
        let _no_arrivals = self.folders.write();
        fs::remove_dir(folder).is_ok()
    }

    /// The folders that a key made, innermost first.
    fn folders_of<'a>(&'a self, path: &'a Path) -> impl Iterator<Item = &'a Path> {
        path.ancestors().skip(1).take_while(|folder| *folder != self.files)
    }
}

/// Differs for each write: a draft never shares its inode with the file it replaces, nor its time with an
/// older one.
pub(super) fn version(file: &Metadata) -> String {
    format!("\"{:x}-{:x}-{:x}-{:x}\"", file.mtime(), file.mtime_nsec(), file.ino(), file.len())
}

fn sync_folder(folder: &Path) -> io::Result<()> {
    // A delete may have removed the folder since.
    unless_absent(File::open(folder))?.map_or(Ok(()), |folder| folder.sync_all())
}

fn unless_absent<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error)
            if matches!(
                error.kind(),
                ErrorKind::NotFound | ErrorKind::NotADirectory | ErrorKind::IsADirectory
            ) =>
        {
            Ok(None)
        }
        result => result.map(Some),
    }
}
