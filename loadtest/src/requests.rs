//! Counts of API requests by every client, from the API server's own metrics.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// By verb and resource, as in `PATCH pods/status`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Requests(pub BTreeMap<String, f64>);

impl Requests {
    /// Leaves out node heartbeats and the requests for these metrics. Refused requests count.
    pub fn parse(metrics: &str) -> Self {
        let mut requests = Self::default();
        for (labels, count) in series(metrics, "apiserver_request_total") {
            let label = |name: &str| {
                let value = labels.split(',').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='));
                value.unwrap_or_default().trim_matches('"')
            };
            let resource = format!("{}/{}", label("resource"), label("subresource"));
            let resource = resource.trim_matches('/');
            if !matches!(resource, "metrics" | "nodes/status") {
                requests.add(label("verb"), resource, count);
            }
        }
        requests
    }

    pub fn add(&mut self, verb: &str, resource: &str, count: f64) {
        *self.0.entry(format!("{verb} {resource}")).or_default() += count;
    }

    pub fn since(&self, earlier: &Self) -> Self {
        let growth =
            |(kind, count): (&String, &f64)| (kind.clone(), count - earlier.0.get(kind).unwrap_or(&0.0));
        Self(self.0.iter().map(growth).filter(|(_, count)| *count > 0.0).collect())
    }

    pub fn total(&self) -> f64 {
        self.count(|_| true)
    }

    pub fn writes(&self) -> f64 {
        self.count(|kind| !["GET ", "LIST ", "WATCH "].iter().any(|read| kind.starts_with(read)))
    }

    /// Requests about the objects of a scan, other than renewed watches.
    pub fn about_scans(&self) -> f64 {
        let resources = [" scans", " jobs", " pods", " events"];
        self.count(|kind| !kind.starts_with("WATCH ") && resources.iter().any(|name| kind.contains(name)))
    }

    fn count(&self, wanted: impl Fn(&str) -> bool) -> f64 {
        self.0.iter().filter(|(kind, _)| wanted(kind)).fold(0.0, |sum, (_, count)| sum + count)
    }
}

/// The labels and the value of each series of one metric, in Prometheus' text format.
pub fn series<'a>(metrics: &'a str, name: &'a str) -> impl Iterator<Item = (&'a str, f64)> {
    metrics.lines().filter_map(move |line| {
        let (labels, value) = line.strip_prefix(name)?.rsplit_once(' ')?;
        let labels = if labels.is_empty() { labels } else { labels.strip_prefix('{')?.strip_suffix('}')? };
        Some((labels, value.parse().ok()?))
    })
}

#[cfg(test)]
mod tests {
    use super::Requests;

    #[test]
    fn events_and_conflicts_count_and_heartbeats_do_not() {
        let requests = Requests::parse(
            r#"# TYPE apiserver_request_total counter
apiserver_request_total{code="200",resource="jobs",subresource="status",verb="PUT"} 1.5e+03
apiserver_request_total{code="409",resource="jobs",subresource="status",verb="PUT"} 5
apiserver_request_total{code="201",resource="events",subresource="",verb="POST"} 20
apiserver_request_total{code="200",resource="pods",subresource="",verb="WATCH"} 2
apiserver_request_total{code="200",resource="nodes",subresource="status",verb="PATCH"} 70
apiserver_request_total{code="200",resource="",subresource="/metrics",verb="GET"} 9
apiserver_request_total_other{resource="pods",verb="POST"} 9
"#,
        );
        assert_eq!(
            [requests.writes(), requests.about_scans(), requests.total()].map(|it| it.to_string()),
            ["1525", "1525", "1527"]
        );
        assert_eq!(requests.since(&requests), Requests::default());
    }
}
