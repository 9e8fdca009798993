//! The tests' images: the shipped ones, and others that are put together from this machine's files.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use scanmill_release::{Arch, Program};
use tempfile::TempDir;

use crate::binary::static_binary;
use crate::command::run;
use crate::scratch_dir;
use crate::tools::{debian_root, library_path};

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
    /// In place of its files.
    shipped: Option<Program>,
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
        let image =
            Self { name: name.to_owned(), entrypoint: Vec::new(), shipped: None, dir: scratch_dir()? };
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
        Ok(image)
    }

    /// The four that every [`PodCluster`](crate::PodCluster) has.
    pub fn stock() -> Result<[Self; 4]> {
        Ok([
            Self::busybox(Self::BUSYBOX)?,
            Self::nmap(Self::NMAP)?,
            Self::shipped(Self::SCANMILL, Program::Scanmill)?,
            Self::shipped(Self::LURKER, Program::Lurker)?,
        ])
    }

    /// The image of one of our programs, as it is released.
    pub fn shipped(name: &str, program: Program) -> Result<Self> {
        Ok(Self { shipped: Some(program), ..Self::empty(name)? })
    }

    pub fn nmap(name: &str) -> Result<Self> {
        let data = debian_root("nmap", "usr/bin/nmap")?.join("usr/share/nmap");
        Self::busybox(name)?.debian("nmap", "usr/bin/nmap")?.copy(data, "/usr/share/nmap")
    }

    /// Adds a `program` of a Debian package, at its own path.
    pub fn debian(self, package: &str, program: &str) -> Result<Self> {
        let root = debian_root(package, program)?;
        self.libraries(&root.join(program), &library_path(&root))?.copy(root.join(program), program)
    }

    /// Adds a `program` of a virtual environment, with all of that and its Python, and `python3` to run in it.
    pub fn python(mut self, program: &Path) -> Result<Self> {
        let venv = program.ancestors().nth(2).context("it is in no environment")?;
        let python = venv.join("bin/python3");
        let library = "import sysconfig; print(sysconfig.get_path('stdlib'), end='')";
        let library = PathBuf::from(run(Command::new(&python).args(["-c", library]))?);
        let interpreter = python.canonicalize()?;
        let modules =
            run(Command::new("find").arg(library.join("lib-dynload")).arg(venv).args(["-name", "*.so"]))?;
        for module in modules.lines() {
            self = self.libraries(Path::new(module), "")?;
        }
        let unneeded =
            ["test", "site-packages"].map(|name| format!("--exclude={}", library.join(name).display()));
        let copy = format!("tar -chP {} \"$@\" | tar -x -C \"$0\"", unneeded.join(" "));
        run(Command::new("sh").args(["-c", &copy]).arg(self.root()).args([venv, &library, &interpreter]))?;

        let name = program.file_name().unwrap_or_default().display();
        let launch =
            |program: &Path| format!("PATH={}/bin:$PATH exec {} \"$@\"", venv.display(), program.display());
        self.copy(CERTIFICATES, CERTIFICATES)?
            .libraries(&interpreter, "")?
            .script("/usr/bin/python3", &launch(&python))?
            .script(&format!("/usr/bin/{name}"), &launch(program))
    }

    /// Adds a file or folder of this machine as `to`.
    pub fn copy(self, from: impl AsRef<Path>, to: &str) -> Result<Self> {
        run(Command::new("cp").arg("-RLT").arg(from.as_ref()).arg(self.place(to)?))?;
        Ok(self)
    }

    /// Adds a program of this machine as `to`, with its shared libraries.
    pub fn program(self, from: &Path, to: &str) -> Result<Self> {
        self.libraries(from, "")?.copy(from, to)
    }

    /// Adds an executable shell script, which stops at the first command that fails.
    pub fn script(self, to: &str, body: &str) -> Result<Self> {
        let path = self.place(to)?;
        fs::write(&path, format!("#!/bin/sh -e\n{body}\n"))?;
        fs::set_permissions(path, fs::Permissions::from_mode(0o755))?;
        Ok(self)
    }

    pub fn entrypoint(mut self, words: &[&str]) -> Self {
        self.entrypoint = words.iter().map(ToString::to_string).collect();
        self
    }

    fn libraries(mut self, from: &Path, library_path: &str) -> Result<Self> {
        // For a static program ldd lists nothing, though it may need the loader.
        let loader = if cfg!(target_arch = "aarch64") {
            "/lib/ld-linux-aarch64.so.1"
        } else {
            "/lib64/ld-linux-x86-64.so.2"
        };
        self = self.copy(loader, loader)?;
        let listing = Command::new("ldd").arg(from).env("LD_LIBRARY_PATH", library_path).output()?.stdout;
        for line in String::from_utf8(listing)?.lines() {
            if let [name, "=>", library, _] = line.split_whitespace().collect::<Vec<_>>()[..] {
                self = self.copy(library, &format!("/lib/{name}"))?;
            }
        }
        Ok(self)
    }

    /// Writes the image as `docker save` would.
    pub(super) fn archive(&self) -> Result<PathBuf> {
        let env = ["PATH=/usr/bin:/bin", "LD_LIBRARY_PATH=/lib"].map(String::from);
        let image = match self.shipped {
            Some(program) => scanmill_release::Image::of(program, &static_binary(program)?, Arch::HOST)?,
            None => scanmill_release::Image::of_folder(&self.root(), &self.entrypoint, &env)?,
        };
        let archive = self.dir.path().join("image.tar");
        image.save(&self.name, &archive).map(|()| archive)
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
