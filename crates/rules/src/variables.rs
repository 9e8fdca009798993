//! A container's variables, as the kubelet would set them.

use k8s_openapi::api::core::v1::EnvVar;
use scanmill_api::StringMap;

/// The variables that have a value, each expanded with those before it. `fetched` gives the values of
/// those with `valueFrom`, which are never expanded.
pub fn resolve<'a>(variables: impl IntoIterator<Item = &'a EnvVar>, fetched: &StringMap) -> StringMap {
    let mut env = StringMap::new();
    for variable in variables {
        let value = match variable.value_from {
            Some(_) => fetched.get(&variable.name).cloned(),
            None => Some(expand(variable.value.as_deref().unwrap_or_default(), &env)),
        };
        env.extend(value.map(|value| (variable.name.clone(), value)));
    }
    env
}

/// As the kubelet does: `$(NAME)` is replaced if it is defined, `$$` is `$`, and all else stays.
pub fn expand(mut text: &str, env: &StringMap) -> String {
    let mut expanded = String::new();
    while let Some((before, after)) = text.split_once('$') {
        expanded += before;
        if let Some((name, rest)) = after.strip_prefix('(').and_then(|inner| inner.split_once(')')) {
            expanded += env.get(name).map_or(&text[before.len()..text.len() - rest.len()], String::as_str);
            text = rest;
        } else {
            expanded.push('$');
            text = after.strip_prefix('$').unwrap_or(after);
        }
    }
    expanded + text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_variable_sees_those_before_it_and_a_fetched_one_stays_as_it_is() {
        let variables: Vec<EnvVar> = serde_saphyr::from_str(
            "[{name: TOKEN, valueFrom: {}}, {name: ABSENT, valueFrom: {}}, {name: URL, value: $(TOKEN)/$(LATER)},
              {name: LATER, value: x}]",
        )
        .unwrap();
        let env = resolve(&variables, &[("TOKEN".into(), "a$$b".into())].into());
        assert_eq!(env.values().collect::<Vec<_>>(), ["x", "a$$b", "a$$b/$(LATER)"]);
    }

    #[test]
    fn variables_expand_as_in_kubernetes() {
        let env = [("A".into(), "1".into()), ("B".into(), "$(A)".into())].into();
        for (text, expected) in [
            ("x$(A)y$(A)", "x1y1"),
            ("$(B)", "$(A)"),
            ("$$(A) $$$(A)", "$(A) $1"),
            ("$(HOME) $A ${A} $() $", "$(HOME) $A ${A} $() $"),
            ("$(x$(A)) $(A", "$(x$(A)) $(A"),
        ] {
            assert_eq!(expand(text, &env), expected);
        }
    }
}
