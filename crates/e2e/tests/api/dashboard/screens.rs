//! Every screen, as an administrator and as the members of one team use them.

use anyhow::Result;
use scanmill_api::{FindingException, ScanState};
use scanmill_e2e::objects::{builtin_hook, merged, object, scan, script, script_type};
use scanmill_e2e::{PlayedRunners, Tenant, cli};
use scanmill_testkit::{Browser, Screen};
use serde_json::json;

use super::estate::{Estate, MARKUP, look};
use super::open;

#[tokio::test]
async fn an_administrator_and_a_team_see_what_they_may_and_act_on_it_by_keyboard() -> Result<()> {
    let Some(mut browser) = Browser::start() else { return Ok(()) };
    let (browser, estate) = (&mut browser, Estate::start().await?);
    let _dashboard = open(browser, &estate.plane).await?;
    browser.shows("#total", &["0 open findings"]).await?;
    browser
        .shows(".empty", &["Nothing has been scanned", "Nothing has been scanned", "No discovery policy"])
        .await?;
    estate.scan_for_a_month().await?;
    overview(browser).await?;
    findings(browser, &estate).await?;
    let runners = PlayedRunners::new(&estate.billing)?;
    runners.during(scans(browser, &estate.billing)).await?;
    browser.assert_quiet();

    let report =
        cli(&estate.billing.cluster, "findings --severity high --new-since 2020-01-01 -o html", 4).await?;
    browser.open(&report.stdout);
    browser
        .shows("#doubts li, #filters", &["billing/", "billing/", "--severity high --new-since 2020-01-01"])
        .await?;
    assert!(browser.texts("#doubts").to_string().contains("billing/slow"));
    members(browser, &estate).await
}

async fn overview(browser: &mut Browser) -> Result<()> {
    browser.shows("#namespaces li", &["shop15", "billing9", "platform4"]).await?;
    browser.shows("#coverage", &["2 of 3"]).await?;
    browser.shows("#severities .count", &["2", "5", "8", "8", "5"]).await?;
    browser.shows("#trend a", &["32 new", "9 fixed"]).await?;
    browser.shows("#oldest .age", &["41d", "41d", "35d", "35d", "28d"]).await?;
    assert!(!browser.evaluate("location.href").to_string().contains("key"));
    browser.look_at("overview");
    Ok(())
}

async fn findings(browser: &mut Browser, estate: &Estate) -> Result<()> {
    browser.enter("#to-findings");
    browser.shows("#total", &["28 open findings"]).await?;
    browser.look_at("findings");
    browser.select("by", "package");
    browser.shows("#page tbody tr:first-child :is(a, .count)", &["libssl3", "2"]).await?;
    browser.select("by", "rule");
    browser.look_at("groups");
    browser.enter("#page a");
    browser.select("by", "target");
    browser.reload();
    browser.shows("#page a", &["checkout", "web"]).await?;
    browser.enter("#page tr:last-child a");
    browser.enter("#page a");
    browser.shows("dialog .prose", &["needs no account"]).await?;

    let gate = "findings --field target=web --fail-on critical";
    cli(&estate.shop.cluster, gate, 3).await?;
    browser.enter("#accept");
    browser.press("Tab");
    browser.type_text("It checks no certificates");
    browser.look_at("accept");
    browser.enter("dialog .primary");
    browser.shows("#verdict", &["It checks no certificates"]).await?;
    cli(&estate.shop.cluster, gate, 0).await?;
    browser.press("Escape");
    browser.shows(".tabs a", &["Open0", "Excepted1", "Fixed0"]).await?;
    assert!(browser.has_focus("main"));

    browser.enter("#reset");
    look(&estate.billing, "ledger", &(0, &[4, 6])).await?;
    browser.shows(".tabs a", &["Open25", "Excepted1", "Fixed11"]).await
}

/// One runner takes a Scan that fails, one that starts a follow-up, and one that holds up a fourth.
async fn scans(browser: &mut Browser, team: &Tenant) -> Result<()> {
    let follow_up = merged(json!({"scanType": "script"}), script("", 8443));
    let rule = object(
        "CascadingRule",
        "tls",
        json!({"matches": {"anyOf": [{"category": "Open Port"}]}, "scanSpec": follow_up}),
    );
    let set_name = [("ATTRIBUTE_NAME", "name"), ("ATTRIBUTE_VALUE", MARKUP)];
    let hooks = [
        builtin_hook("rename", "update-field", 1, &set_name),
        builtin_hook("cascade", "cascading-scans", 0, &[]),
    ];
    team.put(hooks.into_iter().chain([script_type("script", json!({"max": 1}), 0), rule])).await?;
    let scripted = |name, text: &str, more| {
        scan(name, merged(merged(script(text, 443), json!({"scanType": "script"})), more))
    };
    let failing = format!("echo 'Starting the scan'; echo 'Cannot resolve {MARKUP}'; exit 2");
    team.put([scripted("broken", &failing, json!({})), scripted("ports", "", json!({"cascades": {}}))])
        .await?;
    browser.enter("#to-scans");
    browser.shows("#page tr:has(.child) .badge", &["Done"]).await?;
    team.reaches("broken", ScanState::Errored).await?;
    team.put([scripted("slow", "echo Working; while [ -d $SHARED ]; do sleep 0.1; done", json!({}))]).await?;
    browser.shows("#runners li", &["1 busy"]).await?;
    team.put([scripted("next", "", json!({}))]).await?;
    browser.shows("#queues li", &["waiting for a runner"]).await?;
    browser.look_at("scans");

    browser.enter(".tile[data-tone=running]");
    browser.enter("#page a");
    browser.shows("#subject, #log", &["slow", "Working"]).await?;
    browser.enter("#cancel");
    team.fails("slow", "Cancelled").await?;
    browser.shows("dialog .badge", &["Failed"]).await?;
    browser.press("Escape");

    browser.enter("#to-overview");
    browser.shows("#doubts a", &["", ""]).await?;
    browser.look_at("incomplete");
    browser.enter("#doubts a[href*=broken]");
    browser.shows("#detail, #log", &["exit code 2", MARKUP]).await?;
    browser.look_at("scan");
    browser.enter("#rerun");
    browser.shows("#subject, #log", &["broken-rerun-", MARKUP]).await?;
    assert_eq!(browser.texts("img, #log *"), json!([]));
    browser.press("Escape");

    browser.enter("#to-findings");
    browser.search("onerror 8443");
    browser.shows("#page a", &[MARKUP]).await?;
    browser.enter("#page a");
    browser.shows("#subject, .fields summary", &[MARKUP, "All fields"]).await?;
    assert_eq!(browser.texts("img, #subject *"), json!([]));
    Ok(())
}

async fn members(browser: &mut Browser, estate: &Estate) -> Result<()> {
    let spec = json!({
        "type": "FalsePositive", "reason": "No image has a shell", "expires": "2999-01-01T00:00:00Z",
        "matches": {"anyOf": [{"attributes": {"vulnerabilityId": "CVE-2026-90005"}}]},
    });
    estate.shop.put([object("ClusterFindingException", "bash", spec)]).await?;
    for (role, outcome) in [("view", "forbidden"), ("edit", "Not reachable")] {
        let user = estate.member(role).await?;
        let _dashboard = open(browser, &user).await?;
        browser.use_screen(Screen::Phone);
        browser.shows("#namespaces li", &["shop12"]).await?;
        browser.enter("#to-scans");
        browser.shows("#phases .count", &["0", "0", "0", "0", "9"]).await?;
        browser.enter(".tile[data-tone=done]");
        assert!(!browser.texts("#root").to_string().contains("billing"));

        browser.enter("#to-findings");
        browser.enter("#page a");
        browser.enter("#accept");
        browser.press("Tab");
        browser.type_text("Not reachable");
        browser.press("Enter");
        browser.shows("dialog .notice", &[outcome]).await?;
        browser.assert_quiet();
    }
    assert_eq!(estate.shop.list::<FindingException>().await?.len(), 2);
    Ok(())
}
