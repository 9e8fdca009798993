//! The dashboard in a real browser.

mod estate;
mod guard;
mod recovery;
mod screens;

use anyhow::Result;
use scanmill_testkit::{Browser, Cluster, Dashboard, binary};

async fn open(browser: &mut Browser, user: &Cluster) -> Result<Dashboard> {
    let dashboard = Dashboard::start(&binary("scanmill")?, user, &[]).await?;
    browser.visit(&dashboard.link);
    Ok(dashboard)
}
