//! What the proxy knows of one request.

use std::time::Instant;

use http::Method;

use super::Fault;

#[derive(Clone, Debug)]
pub struct Request {
    pub method: Method,
    pub path: String,
    pub query: String,
    pub at: Instant,
    /// What the rule did to it.
    pub fault: Option<Fault>,
}

impl Request {
    pub(super) fn new(head: &http::request::Parts) -> Self {
        let (path, query) = (head.uri.path().to_owned(), head.uri.query().unwrap_or_default().to_owned());
        Self { method: head.method.clone(), path, query, at: Instant::now(), fault: None }
    }

    pub fn is_watch(&self) -> bool {
        self.query.split('&').any(|pair| matches!(pair, "watch=true" | "watch=1"))
    }

    pub fn is_write(&self) -> bool {
        !self.method.is_safe()
    }

    /// The plural that the request is about, such as `jobs`. It is empty for other paths, such as `/version`.
    pub fn resource(&self) -> &str {
        let segments: Vec<_> = self.path.split('/').skip(1).collect();
        match segments[..] {
            ["api", _, ref rest @ ..] | ["apis", _, _, ref rest @ ..] => match *rest {
                ["namespaces", _, resource, ..] | [resource, ..] => resource,
                [] => "",
            },
            _ => "",
        }
    }
}
