//! `scanmill dashboard`: serves the front end on loopback, and answers it with the user's own rights.

mod findings;
mod mirror;
mod scans;
mod server;

use std::net::Ipv4Addr;
use std::path::Path;
use std::process::Stdio;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use clap::Args;
use scanmill_operator::new_token;
use scanmill_runtime::shutdown;
use tokio::net::TcpListener;
use tokio::process::Command;

use self::mirror::Mirror;
use crate::cluster::Connection;
use crate::downloads::scratch;
use crate::output;
use crate::terminal::say;

const OPENER: &str = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };

#[derive(Debug, Args)]
pub struct Dashboard {
    /// The port on 127.0.0.1 [default: any free one]
    #[arg(long)]
    port: Option<u16>,
    /// Only print the link
    #[arg(long)]
    no_open: bool,
    /// The program that opens it
    #[arg(long, env = "BROWSER", value_name = "PROGRAM", default_value = OPENER)]
    browser: String,
    #[command(flatten)]
    connection: Connection,
}

impl Dashboard {
    pub async fn run(self) -> Result<()> {
        let mirror = Arc::new(Mirror::connect(self.connection).await?);
        let port = self.port.unwrap_or_default();
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await;
        let listener = listener.with_context(|| format!("cannot listen on port {port}"))?;
        let (key, stop, folder) = (new_token()?, shutdown::on_signal()?, scratch()?);
        // A browser sends the part after the # to no server.
        let link = format!("http://{}/#/?key={key}", listener.local_addr()?);
        output::print_lines([&link])?;
        say("The dashboard is at this link, which carries your rights: keep it to yourself. Ctrl-C ends it.");

        let follow = async {
            let open = async {
                if !self.no_open
                    && let Err(error) = open(&self.browser, &link, folder.path()).await
                {
                    say(format_args!("warning: {error:#}; open the link yourself"));
                }
            };
            tokio::join!(mirror.follow(), open)
        };
        let router = server::router(mirror.clone(), &key, folder.path());
        tokio::select! {
            served = axum::serve(listener, router) => Ok(served?),
            (never, ()) = follow => match never {},
            () = stop.cancelled() => Ok(()),
        }
    }
}

/// Every user of the machine can read a command's arguments, so the link goes through a private file.
async fn open(browser: &str, link: &str, folder: &Path) -> Result<()> {
    let file = folder.join("dashboard.html");
    std::fs::write(&file, format!(r#"<!doctype html><meta http-equiv="refresh" content="0;url={link}">"#))?;
    let mut command = Command::new(browser);
    // In a group of its own, the browser does not get the Ctrl-C that ends us.
    command.arg(&file).process_group(0).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    let status = command.status().await.with_context(|| format!("cannot run {browser}"))?;
    ensure!(status.success(), "{browser} ended with {status}");
    Ok(())
}
