use std::fs;

use anyhow::Result;
use scanmill_testkit::{Browser, Signal};

use super::estate::{Estate, look};
use super::open;

#[tokio::test]
async fn the_page_says_what_has_gone_away_and_goes_on_when_it_is_back() -> Result<()> {
    let Some(mut browser) = Browser::start() else { return Ok(()) };
    let estate = Estate::start().await?;
    let user = estate.member("view").await?;
    look(&estate.shop, "web", &(3, &[0])).await?;
    estate.store.signal(Signal::SIGSTOP)?;
    let dashboard = open(&mut browser, &user).await?;
    browser.shows("#progress", &["0 of 1 series"]).await?;
    browser.look_at("loading");
    estate.store.signal(Signal::SIGCONT)?;
    browser.shows("#progress, #total", &["1 open finding"]).await?;

    estate.plane.api_server().kill()?;
    browser.shows("#trouble, #total", &["may be out of date", "1 open finding"]).await?;
    browser.look_at("trouble");
    estate.plane.restart_api_server().await?;
    look(&estate.shop, "web", &(2, &[0, 1])).await?;
    browser.shows("#trouble, #total", &["2 open findings"]).await?;

    // The token dies with its account, and the user logs in anew.
    estate.shop.cluster.kubectl(&["delete", "serviceaccount/view-user"]).await?;
    browser.shows("#trouble", &["Unauthorized"]).await?;
    look(&estate.shop, "web", &(1, &[0, 1, 2])).await?;
    fs::copy(estate.member("edit").await?.kubeconfig(), user.kubeconfig())?;
    browser.shows("#trouble, #total", &["3 open findings"]).await?;

    dashboard.process.signal(Signal::SIGINT)?;
    assert!(dashboard.process.ended().await?.success());
    browser.shows("#trouble", &["no longer running"]).await
}
