//! What a toleration tolerates.

use k8s_openapi::api::core::v1::Toleration;

/// Whether none of `given` has the key of `default`.
pub(crate) fn leaves_out(given: &[Toleration], default: &Toleration) -> bool {
    given.iter().all(|given| key(given) != key(default))
}

/// Whether `default` tolerates every taint that `wanted` does.
pub(crate) fn covers(default: &Toleration, wanted: &Toleration) -> bool {
    let within = |outer: &str, inner: &str| outer.is_empty() || outer == inner;
    let takes_any_value = text(default.operator.as_ref()) == "Exists";
    let is_same_value = only_value(default).is_some() && only_value(default) == only_value(wanted);
    default == wanted
        || (within(text(default.effect.as_ref()), text(wanted.effect.as_ref()))
            && within(key(default), key(wanted))
            && (takes_any_value || is_same_value))
}

pub(crate) fn key(toleration: &Toleration) -> &str {
    text(toleration.key.as_ref())
}

/// `None` if it tolerates more values than one, as every operator but Equal does.
pub(crate) fn only_value(toleration: &Toleration) -> Option<&str> {
    matches!(text(toleration.operator.as_ref()), "" | "Equal").then(|| text(toleration.value.as_ref()))
}

pub(crate) fn text(field: Option<&String>) -> &str {
    field.map_or("", String::as_str)
}
