//! Findings in, child Scans out, counted in findings times rules. Equal rates mean linear time.

use divan::Bencher;
use divan::counter::ItemsCount;
use scanmill_api::{CascadingRule, Scan, StringMap};
use scanmill_plan::cascade::Cascade;
use serde_json::{Value, json};

/// secureCodeBox's charts have 29 rules.
const SIZES: [Size; 3] = [Size(10_000, 29), Size(100_000, 29), Size(100_000, 58)];
/// Each rule is for one of these, so 29 rules start a child for 2.9% of the findings.
const SERVICES: usize = 1000;

#[divan::bench(args = SIZES, sample_count = 5)]
fn patterns(bencher: Bencher, size: Size) {
    run(bencher, size, |service| {
        let open = |field: &str, value| json!({"category": "Open Port", "attributes": {"state": "open", field: value}});
        json!({"anyOf": [open("port", json!(service)), open("service", json!(format!("service-{service}-*")))]})
    });
}

#[divan::bench(args = SIZES, sample_count = 5)]
fn expressions(bencher: Bencher, size: Size) {
    run(
        bencher,
        size,
        |service| json!({"expression": format!("finding.category == 'Open Port' && finding.attributes.port == {service}")}),
    );
}

/// Findings and rules.
#[derive(Clone, Copy)]
struct Size(usize, usize);

impl std::fmt::Display for Size {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self(findings, rules) = self;
        write!(f, "{findings} findings, {rules} rules")
    }
}

fn run(bencher: Bencher, Size(count, rule_count): Size, matches: fn(usize) -> Value) {
    let mut parent = Scan::default();
    parent.spec.cascades = Some(Box::default());
    let rule = |service| {
        let scan = json!({"scanType": "next", "parameters": ["{{$.hostOrIP}}:{{attributes.port}}"]});
        let spec = serde_json::from_value(json!({"matches": matches(service), "scanSpec": scan}));
        CascadingRule::new(&format!("rule-{service}"), spec.expect("the rule is valid"))
    };
    let finding = |port| {
        let service = format!("service-{port}-v1");
        let attributes =
            json!({"hostname": "example.com", "port": port, "service": service, "state": "open"});
        json!({"name": "Open Port", "category": "Open Port", "severity": "INFORMATIONAL", "attributes": attributes})
    };
    let rules: Vec<_> = (0..rule_count).map(rule).collect();
    let findings: Vec<_> = (0..SERVICES).map(finding).collect();

    bencher.counter(ItemsCount::new(count * rule_count)).bench(|| {
        let mut cascade = Cascade::new(&parent, &rules, &StringMap::new());
        findings.iter().cycle().take(count).for_each(|finding| cascade.offer(finding));
        let outcome = cascade.finish();
        assert_eq!(outcome.children.len(), count / SERVICES * rule_count);
        outcome
    });
}
