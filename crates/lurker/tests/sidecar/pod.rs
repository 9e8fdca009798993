//! What a lurker finds around it in a pod, with the test playing the kubelet.

use std::{fs, io::read_to_string, os::unix::fs::symlink, path::PathBuf, process::Command, time::Duration};

use anyhow::{Context, Result, ensure};
use scanmill_protocol::SidecarExit;
use scanmill_storage::{Key, Settings, Storage, store};
use scanmill_testkit::{Process, Signal, eventually, random_name};
use scanmill_transfer::Method;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::stand_in::StandIn;

pub const REPORT: &str = "<nmaprun/>";

/// It starts out with a scanner that wrote [`REPORT`] and succeeded.
pub struct Pod {
    pub name: String,
    pub api: StandIn,
    pub storage: Storage,
    pub key: Key,
    pub url: String,
    pub file: PathBuf,
    pub env: Vec<(&'static str, String)>,
    dir: TempDir,
}

impl Pod {
    pub async fn new() -> Result<Self> {
        let dir = tempfile::tempdir_in(fs::canonicalize(env!("CARGO_TARGET_TMPDIR"))?)?;
        let path = |name| dir.path().join(name);
        let key = "a key for the tests".into();
        let store = store::Settings {
            listen: "127.0.0.1:0".into(),
            dir: path("store"),
            key,
            tls_host: None,
            tls_listen: String::new(),
            authority_key: None,
            capacity: None,
            max_file_size: 1 << 30,
            memory_limit: 256 << 20,
        };
        let server = store::Server::bind(&store).await?;
        let store_url = Some(format!("http://{}", server.address()));
        tokio::spawn(server.run(std::future::pending()));
        let storage =
            Storage::new(&Settings { store_url, store_key: Some(store.key), ..Settings::default() })?;

        let (api, authority) = StandIn::tls().await?;
        ["account", "results", "downward"].into_iter().try_for_each(|name| fs::create_dir(path(name)))?;
        fs::write(path("account/ca.crt"), authority)?;
        fs::write(path("account/token"), "account-token\n")?;
        fs::write(path("account/grants-token"), "grants-token\n")?;
        fs::write(path("results/report.xml"), REPORT)?;
        symlink("..data/nudge", path("downward/nudge"))?;

        let key = "scan-1/report.xml".parse()?;
        let url = storage.sign(Method::PUT, &key, Duration::from_hours(1)).await?.expose().to_owned();
        let file = path("results/report.xml");
        let pod = Self { name: random_name("scan"), api, storage, key, url, file, env: Vec::new(), dir };
        pod.annotate("")?;
        pod.scanner_is(&json!({"terminated": {"exitCode": 0}}));
        Ok(pod)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    pub fn scanner_is(&self, state: &Value) {
        let status = json!({"containerStatuses": [{"name": "nmap", "state": state}]});
        let spec = json!({"restartPolicy": "Never", "containers": [{"name": "nmap"}]});
        self.api.answer(
            200,
            json!({"metadata": {"name": self.name}, "spec": spec, "status": status}).to_string(),
        );
    }

    /// Updates the downward-API volume in the kubelet's way: a new folder, then a swap of `..data`.
    pub fn annotate(&self, value: &str) -> Result<()> {
        let (volume, version) = (self.path("downward"), random_name("..version"));
        fs::create_dir(volume.join(&version))?;
        fs::write(volume.join(&version).join("nudge"), value)?;
        symlink(version, volume.join("..data_tmp"))?;
        Ok(fs::rename(volume.join("..data_tmp"), volume.join("..data"))?)
    }

    fn command(&self) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_lurker"));
        command.env_clear().current_dir(self.dir.path()).envs([
            ("NAMESPACE", "team"),
            ("POD_NAME", &self.name),
            ("KUBERNETES_SERVICE_HOST", "127.0.0.1"),
            ("KUBERNETES_SERVICE_PORT", &self.api.address.port().to_string()),
        ]);
        command.envs(self.env.clone());
        command
    }

    pub fn probe(&self) -> Result<Process> {
        let mut command = self.command();
        command.arg("--ready");
        Process::spawn("probe", command)
    }

    pub fn spawn(&self) -> Result<Process> {
        let mut command = self.command();
        command.args(["--container", "nmap", "--file"]).arg(&self.file);
        command.args(["--url", &self.url].into_iter().filter(|_| !self.url.is_empty()));
        command.args(["--results-dir", "results", "--service-account-dir", "account"]);
        command.args(["--nudge-file", "downward/nudge", "--termination-log", "termination-log"]);
        Process::spawn("lurker", command)
    }

    pub async fn start(&self) -> Result<Process> {
        let lurker = self.spawn()?;
        ensure!(self.probe()?.ended().await?.success(), "{}", lurker.tail());
        Ok(lurker)
    }

    /// Starts a lurker and sends it SIGTERM.
    pub async fn terminate(&self) -> Result<Process> {
        let lurker = self.start().await?;
        lurker.signal(Signal::SIGTERM)?;
        Ok(lurker)
    }

    /// Waits for the end, and checks what the kubelet would report of it.
    pub async fn ends(&self, lurker: &Process, exit: SidecarExit, words: &str) -> Result<()> {
        let status = lurker.ended().await?;
        let (message, log) = (self.message()?, lurker.log());
        assert_eq!(status.code(), Some(exit.code()), "{log}");
        assert!(message.contains(words) && !message.contains('\n'), "{message}");
        for secret in ["signature", "Signature=", "account-token", "grants-token"] {
            assert!(!log.contains(secret), "{log}");
        }
        Ok(())
    }

    /// Waits for `words` in the termination message.
    pub async fn says(&self, words: &str) -> Result<()> {
        eventually(&format!("it says {words}"), async || {
            let message = self.message()?;
            ensure!(message.contains(words), "it says {message}");
            Ok(())
        })
        .await
    }

    fn message(&self) -> Result<String> {
        fs::read_to_string(self.path("termination-log")).context("no termination message")
    }

    pub async fn stored(&self) -> Result<Option<String>> {
        let download = self.storage.download(&self.key, u64::MAX).await?;
        Ok(download.map(|(_, spool)| read_to_string(spool)).transpose()?)
    }
}
