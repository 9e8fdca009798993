//! A real OpenSearch node with no indices and no authentication.

use std::fs;
use std::net::Ipv4Addr;
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::Value;
use tempfile::TempDir;
use tokio::sync::OnceCell;

use crate::command::run;
use crate::tools::{self, Tool};
use crate::{Server, free_address, get, scratch_dir};

/// Small, and quick to start.
const JAVA_OPTIONS: [&str; 5] = [
    "-Xms256m",
    "-Xmx256m",
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",
    "-javaagent:agent/opensearch-agent.jar",
];
const LOGGING: &str = "
appender.console.type = Console
appender.console.name = console
rootLogger.level = info
rootLogger.appenderRef.console.ref = console
";
/// Its user when the tests run as root, which it refuses to be.
const NOBODY: u32 = 65534;

pub struct OpenSearch {
    pub url: String,
    _server: Server,
    _dir: TempDir,
}

impl OpenSearch {
    /// The one server that the tests of this binary share.
    pub async fn shared() -> Result<&'static Self> {
        static SHARED: OnceCell<OpenSearch> = OnceCell::const_new();
        SHARED.get_or_try_init(Self::start).await
    }

    async fn start() -> Result<Self> {
        let (dir, script) = (scratch_dir()?, tools::path(Tool::OpenSearch)?);
        let prefix = script.ancestors().nth(2).context("the package has no bin folder")?;
        let (home, package) = (dir.path(), dir.path().join("package"));
        // Another user may not be able to reach the cache.
        let copy = |options| run(Command::new("cp").arg(options).arg(prefix.join(".")).arg(&package));
        copy("-al").or_else(|_| copy("-a"))?;
        for folder in ["config", "modules", "plugins"] {
            fs::create_dir(home.join(folder))?;
        }
        for part in ["agent", "lib", "modules/transport-netty4"] {
            fs::rename(package.join("libexec/opensearch").join(part), home.join(part))?;
        }
        let (http, transport) = (free_address(Ipv4Addr::LOCALHOST)?, free_address(Ipv4Addr::LOCALHOST)?);
        let settings = [
            "discovery.type: single-node",
            "network.host: 127.0.0.1",
            &format!("http.port: {}", http.port()),
            &format!("transport.port: {}", transport.port()),
            "cluster.routing.allocation.disk.threshold_enabled: false",
        ];
        fs::write(home.join("config/opensearch.yml"), settings.join("\n"))?;
        fs::write(home.join("config/log4j2.properties"), LOGGING)?;

        let mut command = Command::new(package.join("bin/java"));
        if nix::unistd::geteuid().is_root() {
            for folder in [home, &home.join("config")] {
                chown(folder, Some(NOBODY), Some(NOBODY))?;
            }
            // It may pass through the folder of all scratch folders, and still cannot list it.
            fs::set_permissions(home.join(".."), fs::Permissions::from_mode(0o711))?;
            command.uid(NOBODY).gid(NOBODY);
        }
        command.current_dir(home).args(JAVA_OPTIONS).args(["-cp", "lib/*"]);
        for (name, folder) in [("home", home), ("conf", &home.join("config"))] {
            command.arg(format!("-Dopensearch.path.{name}={}", folder.display()));
        }
        command.args(["-Dopensearch.distribution.type=tar", "org.opensearch.bootstrap.OpenSearch"]);
        let url = format!("http://{http}");
        let ready = format!("{url}/_cluster/health?wait_for_status=yellow");
        Ok(Self { _server: Server::start("opensearch", command, ready).await?, url, _dir: dir })
    }

    /// Up to 10,000 documents of `index` that match a query string, such as `type:scan`.
    pub async fn search(&self, index: &str, query: &str) -> Result<Vec<Value>> {
        get(&format!("{}/{index}/_refresh", self.url)).await?;
        let answer = get(&format!("{}/{index}/_search?size=10000&q={query}", self.url)).await?;
        let answer: Value = serde_json::from_str(&answer)?;
        let hits = answer["hits"]["hits"].as_array().context("the answer has no hits")?;
        Ok(hits.iter().map(|hit| hit["_source"].clone()).collect())
    }
}
