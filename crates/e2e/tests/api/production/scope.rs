//! Which namespaces an operator acts in.

use anyhow::Result;
use scanmill_api::{Scan, ScanState};
use scanmill_e2e::{NMAP_TYPE, Tenant, nmap_report};
use scanmill_testkit::{Operator, Proxy, Store, random_name};
use serde_json::json;

use super::{plane, submit};

/// Other tests' namespaces, which an operator for the whole cluster must leave be.
const OTHERS: &str = "test-*";

#[tokio::test]
async fn an_operator_scans_in_its_scope_and_nowhere_else() -> Result<()> {
    let (plane, store) = (plane().await?, Store::start().await?);
    let mut tenants = Vec::new();
    for name in ["home", "team-a", "team-b"] {
        plane.kubectl(&["create", "namespace", name]).await?;
        let tenant = Tenant::new(plane, name.into()).await?;
        tenant.apply(&[NMAP_TYPE]).await?;
        tenants.push(tenant);
    }

    for (flag, value, served) in [
        ("--namespaces", ".".into(), [true, false, false]),
        ("--namespaces", "team-a".into(), [false, true, false]),
        ("--namespaces", "team-a , team-b".into(), [false, true, true]),
        ("--exclude-namespaces", format!(" {OTHERS} , *-b "), [true, true, false]),
        ("--exclude-namespaces", format!("home,{OTHERS}"), [false, true, true]),
    ] {
        let name = random_name("scan");
        for tenant in &tenants {
            submit(tenant, &name, json!({})).await?;
        }
        let proxy = Proxy::start(&tenants[0].cluster).await?;
        let _operator = Operator::on(&proxy)?.args([flag, &value]).envs(store.env()).start().await?;
        for (tenant, _) in tenants.iter().zip(served).filter(|(_, is_served)| *is_served) {
            tenant.deliver(&name, nmap_report(&[])).await?;
            tenant.reaches(&name, ScanState::Done).await?;
        }

        let requests = proxy.requests();
        for (tenant, _) in tenants.iter().zip(served).filter(|(_, is_served)| !is_served) {
            assert_eq!(tenant.api::<Scan>().get(&name).await?.status, None, "{flag} {value}");
            let path = format!("/namespaces/{}/", tenant.namespace);
            assert!(!requests.iter().any(|request| request.path.contains(&path)), "{flag} {value}");
        }
        // So Roles are enough.
        let is_namespaced = requests.iter().all(|request| {
            request.path.contains("/namespaces/") || request.path == "/apis/security.openshift.io/v1"
        });
        assert_eq!(is_namespaced, flag == "--namespaces", "{flag} {value}");
    }
    Ok(())
}

#[tokio::test]
async fn a_scope_that_cannot_be_meant_is_refused_at_start_up() -> Result<()> {
    let (plane, store) = (plane().await?, Store::start().await?);
    for (variable, value, cause) in [
        ("SCANMILL_EXCLUDE_NAMESPACES", "*,team-[a", "team-[a"),
        ("SCANMILL_EXCLUDE_NAMESPACES", "*,kube-* vault", "kube-* vault"),
        ("SCANMILL_NAMESPACES", "team-*", "team-*"),
        ("SCANMILL_NAMESPACES", " , ", "empty"),
    ] {
        let operator = Operator::on(plane)?.envs(store.env()).env(variable, value).spawn()?;
        assert!(!operator.ended().await?.success());
        let log = operator.log();
        assert!(log.contains(variable) && log.contains(cause), "{log}");
    }
    Ok(())
}
