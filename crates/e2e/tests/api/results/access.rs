//! Who gets at a Scan's files: its own pods and its readers, and nobody who only sees its Jobs.

use std::fs;
use std::net::Ipv4Addr;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::Pod;
use scanmill_api::ScanState;
use scanmill_e2e::objects::{findings_file, hook_image, nmap_type, plain_scan};
use scanmill_e2e::{AUDIENCE, Lab, PlayedJob, Tenant, cli, nmap_report, with_grants};
use scanmill_testkit::{Process, Store, binary, eventually, free_address, get, http_client, scratch_dir};
use scanmill_tls::Authority;
use serde_json::json;
use tempfile::TempDir;

/// The real sidecar with the Job's own variables, the pod's token, and these files and arguments.
async fn sidecar(
    tenant: &Tenant,
    job: &PlayedJob,
    files: &[(&str, &str)],
    args: &str,
) -> Result<(Process, TempDir)> {
    let (folder, token) = (scratch_dir()?, tenant.pod_token(job, AUDIENCE).await?);
    for (name, content) in files.iter().chain([&("grants-token", &*token)]) {
        fs::write(folder.path().join(name), content)?;
    }
    let mut command = Command::new(binary("lurker")?);
    command.env_clear().envs(job.sidecar_env()).envs([("NAMESPACE", "unused"), ("POD_NAME", "unused")]);
    command
        .current_dir(&folder)
        .args(["--service-account-dir=.", "--termination-log=log"])
        .args(args.split(' '));
    Ok((Process::spawn("lurker", command)?, folder))
}

async fn upload_report(tenant: &Tenant, scanner: &PlayedJob) -> Result<()> {
    let files = [("nmap.xml", &*nmap_report(&[80])), ("nudge", "true")];
    let (lurker, _folder) =
        sidecar(tenant, scanner, &files, "--container=nmap --file=nmap.xml --nudge-file=nudge").await?;
    lurker.wait_until("has uploaded", async || lurker.log().find("uploaded").context("it has not")).await?;
    scanner.succeed().await
}

async fn is_refused(job: &PlayedJob, token: &str, status: &str) -> Result<()> {
    eventually(&format!("the operator answers {status}"), async || {
        let error = job.ask_for_urls(token).await.err().context("it gave the URLs")?;
        ensure!(error.to_string().contains(&format!("({status} ")), "{error}");
        Ok(())
    })
    .await
}

#[tokio::test]
async fn only_a_jobs_own_pod_gets_its_urls_and_only_while_its_stage_lasts() -> Result<()> {
    Lab::on_each_store_with(with_grants, async |lab| {
        lab.put([nmap_type(), hook_image("look", "ReadOnly", json!({})), plain_scan("web")]).await?;
        let scanner = lab.job("web", "scanner").await?;
        let for_the_api = lab.pod_token(&scanner, "https://kubernetes.default.svc").await?;
        let create = ["create", "token", "lurker", "--audience", AUDIENCE];
        let (of_no_pod, token) =
            (lab.cluster.kubectl(&create).await?, lab.pod_token(&scanner, AUDIENCE).await?);
        let forged =
            format!("{}.{}", token.rsplit_once('.').unwrap().0, for_the_api.rsplit_once('.').unwrap().1);
        for wrong in [&*for_the_api, of_no_pod.trim(), &forged, "anything"] {
            is_refused(&scanner, wrong, "401").await?;
        }
        let as_lurker = r#"--overrides={"spec": {"serviceAccountName": "lurker"}}"#;
        lab.cluster.kubectl(&["run", "bystander", "--image=localhost/any:test", as_lurker]).await?;
        let bound = [&create[..], &["--bound-object-kind=Pod", "--bound-object-name=bystander"]].concat();
        is_refused(&scanner, lab.cluster.kubectl(&bound).await?.trim(), "403").await?;

        upload_report(lab, &scanner).await?;
        let hook = lab.job("web", "look").await?;
        is_refused(&scanner, &token, "410").await?;
        let hooks_token = lab.pod_token(&hook, AUDIENCE).await?;
        let urls =
            eventually("the hook gets its URLs", async || hook.ask_for_urls(&hooks_token).await).await?;
        assert_eq!((urls.len(), get(&urls[0]).await?), (2, nmap_report(&[80])));
        hook.succeed().await?;
        is_refused(&hook, &hooks_token, "410").await?;

        let seen = json!([lab.list::<Job>().await?, lab.list::<Pod>().await?]).to_string().to_lowercase();
        assert!(!seen.contains("signature") && !seen.contains("renew_token"), "{seen}");
        Ok(())
    })
    .await
}

#[tokio::test]
async fn over_tls_a_report_is_uploaded_and_a_hook_image_reads_and_writes_through_its_relay() -> Result<()> {
    let (authority, tenant) = (Authority::generate()?, Tenant::fresh().await?);
    let [to_store, to_operator, relay] = [(); 3].map(|()| free_address(Ipv4Addr::LOCALHOST).unwrap());
    let key = format!("--authority-key={}", authority.key);
    let store =
        Store::start_with(&[&key, "--tls-host=store.test", &format!("--tls-listen={to_store}")]).await?;
    let operator = tenant
        .operator_through(&tenant.cluster)?
        .envs(store.env())
        .env("SCANMILL_STORE_URL", format!("https://{to_store}"))
        .env("SCANMILL_AUTHORITY_CERT", &authority.certificate)
        .env("SCANMILL_RENEWAL_URL", format!("https://{to_operator}"))
        .args([&key, "--renewal-bind-address=0", &format!("--renewal-tls-bind-address={to_operator}")]);
    let _operator = operator.start().await?;

    tenant.put([nmap_type(), hook_image("rewrite", "ReadAndWrite", json!({})), plain_scan("web")]).await?;
    upload_report(&tenant, &tenant.job("web", "scanner").await?).await?;
    let hook = tenant.job("web", "rewrite").await?;
    let _relay = sidecar(&tenant, &hook, &[], &format!("--relay={relay}")).await?;
    let given = hook.pod_spec().containers.remove(0).args.unwrap_or_default();
    let address = hook.lurker().and_then(|it| it.args?.pop()).context("the hook has no relay")?;
    let urls: Vec<_> = given.iter().map(|url| url.replace(&address, &relay.to_string())).collect();

    assert_eq!(eventually("the relay serves", async || get(&urls[0]).await).await?, nmap_report(&[80]));
    let put =
        async |url| anyhow::Ok(http_client()?.put(url).body(findings_file(&["HIGH"])).send().await?.status());
    assert_eq!((put(&urls[1]).await?.as_u16(), put(&urls[3]).await?.as_u16()), (403, 200));
    assert_eq!(get(&urls[1]).await?, findings_file(&["HIGH"]));
    hook.succeed().await?;
    let link = tenant.reaches("web", ScanState::Done).await?.finding_download_link.unwrap_or_default();
    assert!(
        link.starts_with("https://") && get(&link).await.is_err(),
        "only the authority vouches for the store"
    );
    Ok(())
}

#[tokio::test]
async fn findings_that_change_after_the_scan_has_finished_never_pass_a_gate() -> Result<()> {
    Lab::on_each_store(async |lab| {
        lab.put([nmap_type(), hook_image("raise", "ReadAndWrite", json!({})), plain_scan("web")]).await?;
        lab.deliver("web", nmap_report(&[80])).await?;
        let hook = lab.job("web", "raise").await?;
        hook.upload(findings_file(&["HIGH"])).await?;
        hook.succeed().await?;
        let status = lab.reaches("web", ScanState::Done).await?;
        assert!(status.raw_result_digest.is_some_and(|digest| digest.starts_with("sha256:")));
        cli(&lab.cluster, "findings web --fail-on high", 3).await?;

        // This operator cannot be reached from pods, so the Job holds a URL that still works.
        hook.upload("[]").await?;
        let printed = cli(&lab.cluster, "findings web --fail-on high", 4).await?;
        printed.says(&["they were changed after the Scan finished"]).map(drop)
    })
    .await
}

#[tokio::test]
async fn a_user_who_may_only_read_a_scan_gets_its_findings_after_its_links_have_died() -> Result<()> {
    Lab::on_each_store_with(with_grants, async |lab| {
        lab.put([nmap_type(), plain_scan("web")]).await?;
        upload_report(lab, &lab.job("web", "scanner").await?).await?;
        let asks_at = lab.reaches("web", ScanState::Done).await?.link_renewal_url.unwrap_or_default();
        lab.findings_are_read_through_a_dead_link("web").await?;

        let guessed = get(&format!("{asks_at}/findings?proof={}", "0".repeat(64))).await;
        assert!(guessed.is_err_and(|refusal| refusal.to_string().starts_with("403")));
        Ok(())
    })
    .await
}
