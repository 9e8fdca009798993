//! `scanmill operator`, run as a process against a test cluster.

use std::env;
use std::ffi::OsStr;
use std::net::{Ipv4Addr, SocketAddr};
use std::ops::Deref;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::{Cluster, Server, binary, eventually, free_address, get};

/// A running operator. It derefs to [`Server`] and so to its process: `restart`, `signal`, `log`, `ended`.
///
/// ```text
/// let operator = Operator::on(&cluster)?.envs(store.env()).args(["--leader-elect"]).start().await?;
/// ```
pub struct Operator {
    pub metrics_address: SocketAddr,
    pub health_address: SocketAddr,
    server: Server,
}

/// An operator yet to be started.
#[must_use]
pub struct OperatorCommand(Command);

impl Operator {
    /// The operator acts with the identity of `cluster`, and sees none of the test's environment but `RUST_LOG`.
    pub fn on(cluster: &Cluster) -> Result<OperatorCommand> {
        let mut command = cluster.command(binary("scanmill")?);
        command.arg("operator").envs(env::var_os("RUST_LOG").map(|filter| ("RUST_LOG", filter)));
        Ok(OperatorCommand(command))
    }

    /// The text of `/metrics`.
    pub async fn metrics(&self) -> Result<String> {
        get(&format!("http://{}/metrics", self.metrics_address)).await
    }

    /// The sum of the series of `name` that have all of `labels`. It is an error if there is none.
    pub async fn metric(&self, name: &str, labels: &[(&str, &str)]) -> Result<f64> {
        sum_of(&self.metrics().await?, name, labels)
            .with_context(|| format!("no {name} has labels {labels:?}"))
    }

    /// Waits until that sum is `value`.
    pub async fn shows(&self, name: &str, labels: &[(&str, &str)], value: u8) -> Result<()> {
        eventually(&format!("{name} {labels:?} is {value}"), async || {
            let found = self.metric(name, labels).await?;
            ensure!((found - f64::from(value)).abs() < 0.5, "it is {found}");
            Ok(())
        })
        .await
    }
}

impl OperatorCommand {
    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.0.args(args);
        self
    }

    pub fn env(self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.envs([(name, value)])
    }

    pub fn envs(mut self, pairs: impl IntoIterator<Item = (impl AsRef<OsStr>, impl AsRef<OsStr>)>) -> Self {
        self.0.envs(pairs);
        self
    }

    /// Starts it and waits for `/readyz`.
    pub async fn start(self) -> Result<Operator> {
        let operator = self.spawn()?;
        operator.ready().await?;
        Ok(operator)
    }

    /// Starts it without waiting, for a test that expects it to refuse or to stay unready.
    pub fn spawn(mut self) -> Result<Operator> {
        let metrics_address = free_address(Ipv4Addr::LOCALHOST)?;
        let health_address = free_address(Ipv4Addr::LOCALHOST)?;
        self.0.arg(format!("--metrics-bind-address={metrics_address}"));
        self.0.arg(format!("--health-probe-bind-address={health_address}"));
        let server = Server::spawn("operator", self.0, format!("http://{health_address}/readyz"))?;
        Ok(Operator { metrics_address, health_address, server })
    }
}

impl Deref for Operator {
    type Target = Server;

    fn deref(&self) -> &Server {
        &self.server
    }
}

impl Drop for Operator {
    /// A test that returns an error does not panic. The harness shows this only if the test fails.
    fn drop(&mut self) {
        if !std::thread::panicking() {
            eprintln!("{}", self.tail());
        }
    }
}

/// The sum of the series of `name` that have all of `labels`, in the text of `/metrics`.
pub fn sum_of(metrics: &str, name: &str, labels: &[(&str, &str)]) -> Option<f64> {
    let value_of = |line: &str| {
        let (series, value) = line.rsplit_once(' ')?;
        let (found, pairs) = series.split_once('{').unwrap_or((series, ""));
        let pairs = format!(",{pairs}");
        let has = |(label, value): &(&str, &str)| pairs.contains(&format!(",{label}=\"{value}\""));
        (found == name && labels.iter().all(has)).then(|| value.parse::<f64>().ok())?
    };
    metrics.lines().filter_map(value_of).reduce(|sum, value| sum + value)
}

#[cfg(test)]
mod tests {
    use super::sum_of;

    #[test]
    fn a_metric_is_summed_over_the_series_with_the_labels_asked_for() {
        let text = "# TYPE scans gauge\nscans{state=\"Done\",type=\"a\"} 2\nscans{state=\"Done\",type=\"b\"} 3\n\
                    scans{old_state=\"Done\"} 10\nscans_total 100\n";
        assert_eq!(sum_of(text, "scans", &[("state", "Done")]), Some(5.0));
        assert_eq!(sum_of(text, "scans_total", &[]), Some(100.0));
        assert_eq!(sum_of(text, "scans", &[("type", "c")]), None);
    }
}
