//! Where in DefectDojo a Scan's results go, by its name and its annotations.

use jiff::Timestamp;
use scanmill_api::{Scan, labels};
use scanmill_findings::Severity;
use scanmill_plan::series::{Membership, looked_at, work_digest};

use super::generic::severity_name;
use crate::Host;

const PRODUCT_TYPE: &str = "defectdojo.securecodebox.io/product-type-name";
/// Leaves room in the 255 that a title may have.
const MAX_TITLE_CHARS: usize = 240;

pub(super) struct Destination<'a> {
    pub product_type: Option<&'a str>,
    pub product: String,
    pub product_description: Option<&'a str>,
    pub product_tags: Vec<&'a str>,
    pub engagement: String,
    pub version: Option<&'a str>,
    pub engagement_tags: Vec<&'a str>,
    pub deduplicates_on_engagement: bool,
    pub test: String,
    pub minimum_severity: &'static str,
    /// Tells the test from one of the same title for another namespace or ScanType.
    pub test_tag: String,
    /// It is kept as the test's build ID, so that a run which comes late is known for that.
    pub looked_at: Timestamp,
    pub ignored_annotations: Vec<&'static str>,
}

impl<'a> Destination<'a> {
    pub fn of(scan: &'a Scan, host: Host) -> Result<Self, String> {
        let annotation = |key: &str| {
            Some(scan.metadata.annotations.as_ref()?.get(key)?.trim()).filter(|value| !value.is_empty())
        };
        let own = |name: &str| annotation(&format!("defectdojo.securecodebox.io/{name}"));
        let tags = |name| {
            own(name).unwrap_or_default().split(',').map(str::trim).filter(|tag| !tag.is_empty()).collect()
        };
        let root = annotation(labels::CASCADE_ROOT).and_then(|root| root.split('/').next());
        let subject = Membership::of(scan, scan).map(|series| series.title);
        let subject = subject.as_deref().or(root.map(without_run_time)).unwrap_or(scan.name());

        let (mut product_type, mut ignored_annotations) = (annotation(PRODUCT_TYPE), Vec::new());
        let mut product = own("product-name").unwrap_or(subject).to_owned();
        if host == Host::Operator {
            // A namespace's name has no slash, so no other namespace can name this product.
            product = format!("{}/{product}", scan.namespace_name());
            ignored_annotations.extend(product_type.take().map(|_| PRODUCT_TYPE));
        }

        let scan_type = &scan.spec.scan_type;
        let test = match (own("test-title"), root) {
            (Some(title), None) => title.to_owned(),
            (None, None) => format!("{subject} ({scan_type})"),
            // Follow-ups inherit the annotation, and in one test each would close the others' findings.
            (title, Some(_)) => {
                format!("{} ({scan_type} {:.10})", title.unwrap_or(subject), work_digest(&scan.spec))
            }
        };
        if test.chars().count() > MAX_TITLE_CHARS {
            return Err(format!("the test's title has more than {MAX_TITLE_CHARS} characters"));
        }
        // The stock hook's manual has the first, and its image reads the second.
        let minimum = own("minimum_severity").or(own("minimum-severity")).unwrap_or("Info");
        let minimum_severity = (Severity::ALL.map(severity_name).into_iter())
            .find(|name| name.eq_ignore_ascii_case(minimum))
            .ok_or("the annotation minimum_severity is none of Info, Low, Medium, High and Critical")?;
        Ok(Self {
            product_type,
            product,
            product_description: own("product-description"),
            product_tags: tags("product-tags"),
            engagement: own("engagement-name").unwrap_or(subject).to_owned(),
            version: own("engagement-version"),
            engagement_tags: tags("engagement-tags"),
            deduplicates_on_engagement: own("engagement-deduplicate-on-engagement")
                .is_some_and(|value| value.eq_ignore_ascii_case("true")),
            test,
            minimum_severity,
            test_tag: format!("scanmill:{}:{scan_type}", scan.namespace_name()),
            looked_at: looked_at(scan),
            ignored_annotations,
        })
    }
}

/// A follow-up knows its schedule only from the name of the run, `SCHEDULE-UNIXTIME`.
fn without_run_time(name: &str) -> &str {
    let is_time = |text: &str| text.len() == 10 && text.bytes().all(|byte| byte.is_ascii_digit());
    name.rsplit_once('-').filter(|(_, end)| is_time(end)).map_or(name, |(schedule, _)| schedule)
}
