use scanmill_api::CallOutHook::Elasticsearch;
use scanmill_api::Scan;
use scanmill_findings::Parser;
use scanmill_steps::{Allowance, Callout, Host, stage};
use scanmill_testkit::{OpenSearch, random_name, workspace_path};
use serde_json::{Value, json};

use crate::receivers::Http;
use crate::{Deliver, callout, failed_scan, file, findings, gap, scan, settings};

const STORED: &str = r#"{"items":[{"index":{"status":201}}]}"#;

fn hook(address: &str, more: &[(&str, &str)]) -> Callout {
    let env = [&[("ELASTICSEARCH_ADDRESS", address)], more].concat();
    callout(Elasticsearch, &settings(&env), Host::Operator)
}

/// One test's own indices on the real server.
struct Indices {
    server: &'static OpenSearch,
    prefix: String,
}

impl Indices {
    async fn new() -> Self {
        Self { server: OpenSearch::shared().await.expect("a running OpenSearch"), prefix: random_name("scb") }
    }

    fn hook(&self) -> Callout {
        let env =
            [("ELASTICSEARCH_INDEX_PREFIX", &*self.prefix), ("ELASTICSEARCH_INDEX_APPEND_NAMESPACE", "true")];
        hook(&self.server.url, &env)
    }

    async fn search(&self, namespace: &str, query: &str) -> Vec<Value> {
        self.server.search(&format!("{}_{namespace}_*", self.prefix), query).await.expect("an answer")
    }
}

fn scan_in(namespace: &str) -> Scan {
    let mut scan = scan();
    (scan.metadata.namespace, scan.metadata.uid) = (Some(namespace.into()), Some(format!("uid-{namespace}")));
    scan.metadata.labels = Some([("team".into(), namespace.into())].into());
    scan
}

#[tokio::test]
async fn a_repeat_adds_no_document_and_each_namespace_has_its_own() {
    let indices = Indices::new().await;
    let many: Value = (0..2500).map(|port| json!({"name": "Port", "id": "same", "port": port})).collect();
    for (namespace, findings) in [("shop", &many), ("bank", &findings()), ("shop", &many)] {
        indices.hook().deliver(&scan_in(namespace), file(findings)).await.unwrap();
    }
    assert_eq!(indices.search("shop", "type:finding").await.len(), 2500);
    let scans = indices.search("shop", "type:scan").await;
    let expected = json!({
        "@timestamp": "1970-01-01T00:00:00Z", "type": "scan", "id": "uid-shop", "name": "nightly",
        "scan_namespace": "shop", "scan_type": "nmap", "parameters": ["--token=s3cret"],
        "labels": {"team": "shop"}, "scan_outcome": "complete", "scan_outcome_cause": null,
    });
    assert_eq!(scans, [expected]);
    let expected = json!({
        "@timestamp": "1970-01-01T00:00:00Z", "type": "finding", "scan_id": "uid-bank", "scan_name": "nightly",
        "scan_namespace": "bank", "scan_type": "nmap", "scan_labels": {"team": "bank"},
        "name": "Host", "category": "Host", "severity": "LOW",
    });
    assert_eq!(indices.search("bank", "category:Host").await, [expected]);
}

#[tokio::test]
async fn the_findings_of_every_parser_fit_in_one_index_in_either_order() {
    let fixtures = std::fs::read_dir(workspace_path("crates/findings/tests/fixtures")).unwrap();
    let reports: Vec<_> = fixtures.map(|entry| entry.unwrap().path()).collect();
    let mut all = ["2027-01-01T00:00:00Z", ""].map(|date| json!({"attributes": {"date": date}})).to_vec();
    for parser in Parser::all() {
        let names = [parser.name(), parser.name().rsplit_once('-').unwrap_or_default().0];
        let report = reports.iter().find(|path| names.iter().any(|name| path.file_stem().unwrap() == *name));
        let report = std::fs::File::open(report.unwrap()).unwrap();
        let context = stage::context(&scan(), [].into());
        let (_, parsed) = stage::parse(parser, &context, report, &Allowance::unlimited().start()).unwrap();
        all.extend(serde_json::from_reader::<_, Vec<Value>>(parsed.unwrap()).unwrap());
    }
    let indices = Indices::new().await;
    for namespace in ["forwards", "backwards"] {
        indices.hook().deliver(&scan_in(namespace), file(&json!(all))).await.unwrap();
        assert_eq!(indices.search(namespace, "type:finding").await.len(), all.len());
        all.reverse();
    }
}

#[tokio::test]
async fn a_partly_refused_request_fails_with_its_cause_and_leaves_no_scan_document() {
    let indices = Indices::new().await;
    let findings = json!([{"port": 80}, {"port": "s3cret"}, {"port": 443}, {}]);
    let error = indices.hook().deliver(&scan_in("shop"), file(&findings)).await.unwrap_err().to_string();
    assert!(
        error.contains("1 of 4 findings were refused, the first for mapper_parsing_exception"),
        "{error}"
    );
    assert!(error.contains("[port]") && !error.contains("s3cret"), "{error}");
    assert_eq!(indices.search("shop", "type:finding").await.len(), 3);
    assert_eq!(indices.search("shop", "type:scan").await.len(), 0);
}

#[tokio::test]
async fn a_failed_or_incomplete_scan_says_so() {
    let indices = Indices::new().await;
    indices.hook().deliver(&failed_scan("out of memory"), None).await.unwrap();
    indices.hook().deliver(&scan_in("shop"), file(&json!([gap()]))).await.unwrap();
    for (namespace, expected) in
        [("team-a", ["failed", "out of memory"]), ("shop", ["incomplete", "db is down"])]
    {
        let scan = indices.search(namespace, "type:scan").await.remove(0);
        assert_eq!([&scan["scan_outcome"], &scan["scan_outcome_cause"]], expected);
    }
}

#[tokio::test]
async fn a_finding_is_stored_without_its_secret_and_cannot_pose_as_another_scans() {
    let indices = Indices::new().await;
    let attributes = json!({"offender": "s3cret", "line": "key=s3cret", "file": "a", "line_number": 1, "commit": "c", "downloadLink": "https://s.test/?s3cret"});
    let leak =
        json!({"name": "key", "category": "Potential Secret", "attributes": attributes, "scan_id": "other"});
    indices.hook().deliver(&scan_in("shop"), file(&json!([leak]))).await.unwrap();
    let stored = indices.search("shop", "type:finding").await.remove(0);
    assert!(!stored.to_string().contains("s3cret"), "{stored}");
    assert_eq!(stored["scan_id"], "uid-shop");
}

#[tokio::test]
async fn a_busy_node_is_asked_again_and_an_answer_that_counts_no_documents_is_a_failure() {
    let busy = Http::answering(&[(200, r#"{"items":[{"index":{"status":429}}]}"#), (200, STORED)]).await;
    hook(&busy.url, &[]).deliver(&scan(), file(&"[]")).await.unwrap();
    assert_eq!(busy.posts().len(), 2);

    let stranger = Http::accepting().await;
    let error = hook(&stranger.url, &[]).deliver(&scan(), file(&"[]")).await.unwrap_err().to_string();
    assert!(error.contains("not that of a bulk request") && !error.contains("s3cret"), "{error}");
}

#[tokio::test]
async fn an_api_key_wins_over_a_password_whichever_way_round_its_halves_are() {
    let (id, secret) = ("i".repeat(20), "s".repeat(22));
    let key = "ApiKey aWlpaWlpaWlpaWlpaWlpaWlpaWk6c3Nzc3Nzc3Nzc3Nzc3Nzc3Nzc3Nzcw==";
    for (halves, expected) in [(["", ""], "Basic dTpw"), ([&id, &secret], key), ([&secret, &id], key)] {
        let server = Http::answering(&[(200, STORED)]).await;
        let env = [
            ("ELASTICSEARCH_USERNAME", "u"),
            ("ELASTICSEARCH_PASSWORD", "p"),
            ("ELASTICSEARCH_APIKEY_ID", halves[0]),
            ("ELASTICSEARCH_APIKEY", halves[1]),
        ];
        hook(&server.url, &env).deliver(&scan(), file(&"[]")).await.unwrap();
        assert_eq!(server.only_post().headers["authorization"], expected);
    }
}
