//! The operator's word that the scanner succeeded, for a pod that another container keeps alive. It comes as a
//! pod annotation, which the kubelet copies into a downward-API volume.

use std::{fs, io, os::fd::AsFd, path::Path, time::Duration};

use nix::sys::inotify::{AddWatchFlags, InitFlags, Inotify};
use tokio::{io::AsyncReadExt, net::unix::pipe};

use crate::report::log;

const FALLBACK_INTERVAL: Duration = Duration::from_secs(5);

/// Resolves once `file` has content. Without a file it never does.
pub async fn arrives(file: Option<&Path>) {
    let Some(file) = file else { return std::future::pending().await };
    if let Err(error) = watch(file).await {
        // A node allows each user 128 inotify instances by default, and every lurker on it is the same user.
        log(&format!("cannot watch {}, so checking it now and then: {error}", file.display()));
        while !has_content(file) {
            tokio::time::sleep(FALLBACK_INTERVAL).await;
        }
    }
}

async fn watch(file: &Path) -> io::Result<()> {
    // The kubelet never touches the file. It renames a new `..data` link into the folder.
    let folder = std::path::absolute(file)?.with_file_name("");
    let inotify = Inotify::init(InitFlags::IN_NONBLOCK | InitFlags::IN_CLOEXEC)?;
    inotify.add_watch(
        &folder,
        AddWatchFlags::IN_MOVED_TO | AddWatchFlags::IN_CREATE | AddWatchFlags::IN_MODIFY,
    )?;
    // Which event it is does not matter, so they are read as plain bytes.
    let mut events = pipe::Receiver::from_owned_fd_unchecked(inotify.as_fd().try_clone_to_owned()?)?;
    while !has_content(file) {
        let _ = events.read(&mut [0; 4096]).await?;
    }
    Ok(())
}

fn has_content(file: &Path) -> bool {
    fs::metadata(file).is_ok_and(|file| file.is_file() && file.len() > 0)
}
