//! One-layer container images, made from local files with no container engine or registry.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use ring::digest::{SHA256, digest};
use serde_json::json;
use tempfile::TempDir;

use crate::command::run;
use crate::tools::{debian_root, library_path};
use crate::{binary, scratch_dir};

const USER: &str = "65532:65532";
const CERTIFICATES: &str = "/etc/ssl/certs/ca-certificates.crt";

/// An image being put together. It runs as the user 65532.
///
/// ```text
/// let hook = Image::busybox("localhost/hook:test")?.script("/hook", "wget -O- \"$2\"")?.entrypoint(&["/hook"]);
/// cluster.load(&hook)?;
/// ```
#[must_use]
pub struct Image {
    name: String,
    entrypoint: Vec<String>,
    dir: TempDir,
}

impl Image {
    /// A shell and the usual commands, `httpd` and `wget` among them. No entrypoint.
    pub const BUSYBOX: &str = "localhost/busybox:test";
    /// Busybox and `nmap`. No entrypoint.
    pub const NMAP: &str = "localhost/nmap:test";
    /// The entrypoint `/scanmill`, and no shell.
    pub const SCANMILL: &str = "localhost/scanmill:test";
    /// The entrypoint `/lurker`, and no shell.
    pub const LURKER: &str = "localhost/lurker:test";

    /// An image with no files. Give it a name in `localhost/` with a tag other than `latest`, so that no
    /// kubelet tries to pull it.
    pub fn empty(name: &str) -> Result<Self> {
        let image = Self { name: name.to_owned(), entrypoint: Vec::new(), dir: scratch_dir()? };
        fs::create_dir(image.root())?;
        Ok(image)
    }

    /// Starts from the files of [`Self::BUSYBOX`].
    pub fn busybox(name: &str) -> Result<Self> {
        let busybox = debian_root("busybox-static", "bin/busybox")?.join("bin/busybox");
        let image = Self::empty(name)?.program(&busybox, "/bin/busybox")?;
        for applet in run(Command::new(busybox).arg("--list"))?.lines().filter(|&applet| applet != "busybox")
        {
            symlink("busybox", image.root().join("bin").join(applet))?;
        }
        let tmp = image.root().join("tmp");
        fs::create_dir(&tmp)?;
        fs::set_permissions(tmp, fs::Permissions::from_mode(0o1777))?;
        Ok(image)
    }

    /// The four that every [`PodCluster`](crate::PodCluster) has.
    pub fn stock() -> Result<[Self; 4]> {
        let own = |image: &str, program: &str| {
            let path = format!("/{program}");
            let image = Self::empty(image)?.program(&binary(program)?, &path)?.entrypoint(&[&path]);
            image.copy(CERTIFICATES, CERTIFICATES)
        };
        let root = debian_root("nmap", "usr/bin/nmap")?;
        let nmap = Self::busybox(Self::NMAP)?
            .linked(&root.join("usr/bin/nmap"), "/usr/bin/nmap", &library_path(&root))?
            .copy(root.join("usr/share/nmap"), "/usr/share/nmap")?;
        Ok([
            Self::busybox(Self::BUSYBOX)?,
            nmap,
            own(Self::SCANMILL, "scanmill")?,
            own(Self::LURKER, "lurker")?,
        ])
    }

    /// Adds a file or folder of this machine as `to`.
    pub fn copy(self, from: impl AsRef<Path>, to: &str) -> Result<Self> {
        run(Command::new("cp").arg("-RLT").arg(from.as_ref()).arg(self.place(to)?))?;
        Ok(self)
    }

    /// Adds a program of this machine as `to`, with its shared libraries.
    pub fn program(self, from: &Path, to: &str) -> Result<Self> {
        self.linked(from, to, "")
    }

    /// Adds an executable shell script, which stops at the first command that fails.
    pub fn script(self, to: &str, body: &str) -> Result<Self> {
        let path = self.place(to)?;
        fs::write(&path, format!("#!/bin/sh -e\n{body}\n"))?;
        fs::set_permissions(path, fs::Permissions::from_mode(0o755))?;
        Ok(self)
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn renamed(self, name: &str) -> Self {
        Self { name: name.to_owned(), ..self }
    }

    pub fn entrypoint(mut self, words: &[&str]) -> Self {
        self.entrypoint = words.iter().map(ToString::to_string).collect();
        self
    }

    fn linked(mut self, from: &Path, to: &str, library_path: &str) -> Result<Self> {
        // For a static program ldd fails, and lists nothing.
        let listing = Command::new("ldd").arg(from).env("LD_LIBRARY_PATH", library_path).output()?.stdout;
        for line in String::from_utf8(listing)?.lines() {
            self = match line.split_whitespace().collect::<Vec<_>>()[..] {
                [name, "=>", library, _] => self.copy(library, &format!("/lib/{name}"))?,
                [loader, _] if loader.starts_with('/') => self.copy(loader, loader)?,
                _ => self,
            };
        }
        self.copy(from, to)
    }

    /// Writes the image as `docker save` would.
    pub(super) fn archive(&self) -> Result<PathBuf> {
        let dir = self.dir.path();
        let tar = |args: &[&str]| run(Command::new("tar").current_dir(dir).args(args));
        tar(&["-cf", "layer.tar", "--owner=0", "--group=0", "--mode=a+rX", "-C", "root", "."])?;
        let layer = hex::encode(digest(&SHA256, &fs::read(dir.join("layer.tar"))?));
        let config = json!({
            "os": "linux",
            "architecture": if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" },
            "config": {"User": USER, "Entrypoint": self.entrypoint, "Env": ["PATH=/usr/bin:/bin", "LD_LIBRARY_PATH=/lib"]},
            "rootfs": {"type": "layers", "diff_ids": [format!("sha256:{layer}")]},
        });
        let manifest = json!([{"Config": "config.json", "RepoTags": [self.name], "Layers": ["layer.tar"]}]);
        fs::write(dir.join("config.json"), config.to_string())?;
        fs::write(dir.join("manifest.json"), manifest.to_string())?;
        tar(&["-cf", "image.tar", "manifest.json", "config.json", "layer.tar"])?;
        Ok(dir.join("image.tar"))
    }

    fn root(&self) -> PathBuf {
        self.dir.path().join("root")
    }

    /// Where the image's `path` is on this machine. Its folder is made.
    fn place(&self, path: &str) -> Result<PathBuf> {
        let place = self.root().join(path.trim_start_matches('/'));
        place.parent().map(fs::create_dir_all).transpose()?;
        Ok(place)
    }
}
