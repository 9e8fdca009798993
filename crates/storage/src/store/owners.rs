//! Whose each file is: a note at `owners/NAMESPACE/DIGEST` that holds its key.
//!
//! The notes are read only at a start, and are not synced. A file without one counts against no namespace.

use std::{
    fs::{self, File},
    io::{self, ErrorKind, Write},
    path::{Path, PathBuf},
    time::SystemTime,
};

use ring::digest::{SHA256, digest};

use crate::Key;

pub(super) struct Owners {
    folder: PathBuf,
    opened: SystemTime,
}

impl Owners {
    pub fn new(root: &Path) -> Self {
        Self { folder: root.join("owners"), opened: SystemTime::now() }
    }

    /// The result is false if the file was already known as the owner's.
    pub fn note(&self, owner: &str, key: &Key) -> io::Result<bool> {
        fs::create_dir_all(self.folder.join(owner))?;
        match File::create_new(self.path(owner, key)) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
            note => {
                let mut note = note?;
                note.write_all(key.as_str().as_bytes())?;
                // The kernel's own stamp is too coarse to tell it from the notes that a start counts.
                note.set_modified(SystemTime::now()).map(|()| true)
            }
        }
    }

    /// The result is false if there was no such note.
    pub fn forget(&self, owner: &str, key: &Key) -> bool {
        fs::remove_file(self.path(owner, key)).is_ok()
    }

    /// Shows `count` each owner and key that an earlier process noted. A note that it declines is removed.
    pub fn review(&self, wanted: &dyn Fn() -> bool, count: impl Fn(&str, &Key) -> bool) -> io::Result<()> {
        for owner in fs::read_dir(&self.folder).into_iter().flatten() {
            let owner = owner?;
            let name = owner.file_name().to_string_lossy().into_owned();
            for note in fs::read_dir(owner.path())?.take_while(|_| wanted()) {
                let note = note?;
                if note.metadata().and_then(|it| it.modified()).is_ok_and(|time| time < self.opened) {
                    let key = fs::read_to_string(note.path()).ok().and_then(|key| key.parse().ok());
                    if !key.is_some_and(|key| count(&name, &key)) {
                        fs::remove_file(note.path()).ok();
                    }
                }
            }
        }
        Ok(())
    }

    fn path(&self, owner: &str, key: &Key) -> PathBuf {
        self.folder.join(owner).join(hex::encode(digest(&SHA256, key.as_str().as_bytes())))
    }
}
