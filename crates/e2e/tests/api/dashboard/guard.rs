use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result};
use reqwest::Method;
use scanmill_e2e::Tenant;
use scanmill_testkit::{Browser, Dashboard, binary, eventually, http_client, scratch_dir};

#[tokio::test]
async fn only_the_browser_that_it_opened_gets_an_answer() -> Result<()> {
    let Some(mut browser) = Browser::start() else { return Ok(()) };
    let (tenant, folder) = (Tenant::fresh().await?, scratch_dir()?);
    let (opener, noted) = (folder.path().join("opener"), folder.path().join("noted"));
    fs::write(&opener, format!("#!/bin/sh\nprintf %s \"$*\" > {0}.new; mv {0}.new {0}\n", noted.display()))?;
    fs::set_permissions(&opener, fs::Permissions::from_mode(0o700))?;
    let flags = ["--namespace", &tenant.namespace, "--browser", &opener.to_string_lossy()];
    let dashboard = Dashboard::start(&binary("scanmill")?, &tenant.cluster, &flags).await?;
    let (origin, key) = dashboard.link.split_once("#/?key=").context("the link has no key")?;
    assert!(origin.starts_with("http://127.0.0.1:"));

    let client = http_client()?;
    assert!(!client.get(origin).send().await?.text().await?.contains(key));
    let reads = ["state", "scans", "scans/a/b"].map(|path| (Method::GET, path));
    let writes =
        ["findings", "accept", "scans/a/b/rerun", "scans/a/b/cancel"].map(|path| (Method::POST, path));
    for (method, path) in reads.into_iter().chain(writes) {
        let request = |method| client.request(method, format!("{origin}api/{path}?key={key}"));
        for request in
            [request(method.clone()), request(method).bearer_auth(&key[1..]), request(Method::OPTIONS)]
        {
            let answer = request.header("origin", "https://other.example").send().await?;
            assert_eq!(
                (answer.status().as_u16(), answer.headers().get("access-control-allow-origin")),
                (401, None)
            );
        }
    }
    browser.visit(origin);
    browser.shows("#trouble", &["Open the link"]).await?;

    let file = eventually("the browser is started", async || Ok(fs::read_to_string(&noted)?)).await?;
    let mode = Path::new(&file).parent().context("it is given no file")?.metadata()?.permissions().mode();
    assert_eq!((file.contains(key), mode & 0o077), (false, 0));
    browser.visit(&format!("file://{file}"));
    browser.shows("#trouble, #total", &["0 open findings"]).await
}
