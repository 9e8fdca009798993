//! One-layer container images, made with no container engine. The same files always give the same bytes.

use std::fs::{self, File};
use std::path::Path;

use anyhow::Result;
use pem::{EncodeConfig, LineEnding, Pem};
use ring::digest::{SHA256, digest};
use serde_json::json;
use tar::{Builder, Header, HeaderMode};

use crate::{Arch, Program};

/// The kubelet can check `runAsNonRoot` only against a number.
const USER: &str = "65532:65532";

pub struct Image {
    layer: Vec<u8>,
    config: String,
}

impl Image {
    /// What is shipped: the static `binary` as the entrypoint, Mozilla's CA certificates, and nothing else.
    pub fn of(program: Program, binary: &Path, arch: Arch) -> Result<Self> {
        let mut layer = Builder::new(Vec::new());
        let roots = webpki_root_certs::TLS_SERVER_ROOT_CERTS
            .iter()
            .map(|root| Pem::new("CERTIFICATE", root.to_vec()));
        let bundle = pem::encode_many_config(
            &roots.collect::<Vec<_>>(),
            EncodeConfig::new().set_line_ending(LineEnding::LF),
        );
        append(
            &mut layer,
            scanmill_protocol::pod::PUBLIC_CAS.trim_start_matches('/'),
            0o644,
            bundle.as_bytes(),
        )?;
        append(&mut layer, program.name(), 0o755, &fs::read(binary)?)?;
        Ok(Self::new(layer.into_inner()?, arch, &[format!("/{}", program.name())], &[]))
    }

    /// An image of everything in `root`.
    pub fn of_folder(root: &Path, entrypoint: &[String], env: &[String]) -> Result<Self> {
        let mut layer = Builder::new(Vec::new());
        layer.mode(HeaderMode::Deterministic);
        layer.follow_symlinks(false);
        layer.append_dir_all("", root)?;
        // That mode would leave it to root alone.
        let mut tmp = header(0o1777, 0);
        tmp.set_entry_type(tar::EntryType::Directory);
        layer.append_data(&mut tmp, "tmp", std::io::empty())?;
        Ok(Self::new(layer.into_inner()?, Arch::HOST, entrypoint, env))
    }

    fn new(layer: Vec<u8>, arch: Arch, entrypoint: &[String], env: &[String]) -> Self {
        let config = json!({
            "os": "linux",
            "architecture": arch.name(),
            "config": {"User": USER, "Entrypoint": entrypoint, "Env": env},
            "rootfs": {"type": "layers", "diff_ids": [format!("sha256:{}", sha256(&layer))]},
        });
        Self { layer, config: config.to_string() }
    }

    /// It changes whenever the contents do.
    pub fn id(&self) -> String {
        sha256(self.config.as_bytes())
    }

    /// Writes it as `docker save` would, which crane, kind and containerd all read.
    pub fn save(&self, name: &str, path: &Path) -> Result<()> {
        let manifest = json!([{"Config": "config.json", "RepoTags": [name], "Layers": ["layer.tar"]}]);
        let mut archive = Builder::new(File::create(path)?);
        append(&mut archive, "manifest.json", 0o644, manifest.to_string().as_bytes())?;
        append(&mut archive, "config.json", 0o644, self.config.as_bytes())?;
        append(&mut archive, "layer.tar", 0o644, &self.layer)?;
        Ok(archive.finish()?)
    }
}

fn append(archive: &mut Builder<impl std::io::Write>, path: &str, mode: u32, content: &[u8]) -> Result<()> {
    Ok(archive.append_data(&mut header(mode, content.len() as u64), path, content)?)
}

fn header(mode: u32, size: u64) -> Header {
    let mut header = Header::new_gnu();
    header.set_mode(mode);
    header.set_size(size);
    header.set_uid(0);
    header.set_gid(0);
    header.set_mtime(0);
    header
}

fn sha256(bytes: &[u8]) -> String {
    hex::encode(digest(&SHA256, bytes))
}
