//! The names that a policy's conditions and templates can read.

use scanmill_api::TargetType;
use scanmill_rules::expression::Variable;

#[rustfmt::skip]
pub(super) const TARGET: Variable = Variable {
    name: "target",
    fields: &[
        "name", "namespace", "image", "digest", "repository", "taggedImage", "container", "host", "port",
        "portName", "protocol", "appProtocol", "tls", "url",
    ],
};
pub(super) const OBJECT: Variable = Variable { name: "object", fields: &["metadata", "spec", "status"] };

/// What conditions and templates can read. Only of pods is any status kept.
pub(super) fn variables(target_type: TargetType) -> [Variable; 2] {
    let without_status = Variable { fields: &["metadata", "spec"], ..OBJECT };
    [TARGET, if target_type == TargetType::Image { OBJECT } else { without_status }]
}
