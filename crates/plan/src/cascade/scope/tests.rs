use serde_json::json;

use super::*;

fn annotations() -> StringMap {
    let scope =
        [("v4", "10.0.0.0/8"), ("v6", "2001:db8::/32"), ("domain", "example.com"), ("ports", "80, 443")];
    scope.map(|(key, value)| (format!("{SCOPE_PREFIX}{key}"), value.to_owned())).into()
}

/// A limiter from requirements such as `allOf v4 InCIDR`, each over the finding's `a.values`.
fn limiter(requirements: &[&str]) -> ScopeLimiter {
    let mut limiter = json!({"allOf": [], "anyOf": [], "noneOf": []});
    for requirement in requirements {
        let [group, key, operator] = requirement.split(' ').collect::<Vec<_>>()[..] else {
            panic!("{requirement}")
        };
        limiter[group].as_array_mut().unwrap().push(
            json!({"key": format!("{SCOPE_PREFIX}{key}"), "operator": operator, "values": ["{{$.values}}"]}),
        );
    }
    serde_json::from_value(limiter).unwrap()
}

fn admits_with(limiter: &ScopeLimiter, values: &[&str]) -> bool {
    let aliases = [("values".into(), "{{#asList}}a.values{{/asList}}".into())].into();
    Scope::new(limiter, &annotations(), &aliases).unwrap().admit(&[&json!({"a": {"values": values}})]).is_ok()
}

fn admits(requirements: &[&str], values: &[&str]) -> bool {
    admits_with(&limiter(requirements), values)
}

#[test]
fn each_operator_and_its_negation_tell_inside_from_outside() {
    for (key, operator, negation, inside, outside) in [
        ("domain", "In", "NotIn", "example.com", "www.example.com"),
        ("ports", "Contains", "DoesNotContain", "443", "44"),
        ("v4", "InCIDR", "NotInCIDR", "10.1.2.3", "11.0.0.1"),
        ("domain", "SubdomainOf", "NotSubdomainOf", "www.example.com", "notexample.com"),
    ] {
        for (group, operator, wants_inside) in [
            ("allOf", operator, true),
            ("anyOf", negation, false),
            ("noneOf", operator, false),
            ("noneOf", negation, true),
        ] {
            let requirement = format!("{group} {key} {operator}");
            assert_eq!(admits(&[&requirement], &[inside]), wants_inside, "{requirement}");
            assert_eq!(admits(&[&requirement], &[outside]), !wants_inside, "{requirement}");
        }
    }
}

#[test]
fn values_on_both_sides_pass_neither_a_requirement_nor_its_negation() {
    for requirement in ["allOf v4 InCIDR", "allOf v4 NotInCIDR", "noneOf v4 InCIDR", "noneOf v4 NotInCIDR"] {
        assert!(!admits(&[requirement], &["10.0.0.1", "11.0.0.1"]), "{requirement}");
        assert!(!admits(&[requirement], &["0.0.0.0/0"]), "{requirement}");
        assert!(!admits(&[requirement], &["10.0.0.257"]), "{requirement}");
    }
}

#[test]
fn addresses_only_of_a_family_that_no_cidr_covers_are_out_of_scope() {
    for requirement in ["allOf v6 InCIDR", "anyOf v6 InCIDR", "allOf v6 NotInCIDR", "noneOf v6 InCIDR"] {
        assert!(!admits(&[requirement], &["10.0.0.1"]), "{requirement}");
    }
    assert!(admits(&["allOf v4 InCIDR"], &["10.0.0.1", "fe80::1"]));
    assert!(!admits(&["allOf v4 InCIDR"], &["10.0.0.1", "::ffff:11.0.0.1"]));
}

#[test]
fn an_exclusion_in_one_family_allows_nothing_in_it() {
    let limiter = ["allOf v4 InCIDR", "noneOf v6 InCIDR"];
    assert!(admits(&limiter, &["10.0.0.1"]));
    assert!(!admits(&limiter, &["fe80::1"]));
}

#[test]
fn a_cidr_of_the_other_family_neither_blocks_nor_admits() {
    for both in [["allOf v4 InCIDR", "allOf v6 InCIDR"], ["anyOf v4 InCIDR", "anyOf v6 InCIDR"]] {
        assert!(admits(&both, &["10.0.0.1"]));
        assert!(!admits(&both, &["11.0.0.1"]));
    }
}

#[test]
fn a_missing_value_is_out_of_scope_unless_excused_and_the_others_are_still_checked() {
    for requirement in ["allOf v4 InCIDR", "allOf v4 NotInCIDR", "noneOf v4 InCIDR"] {
        assert!(!admits(&[requirement], &[]), "{requirement}");
    }
    let lenient = ScopeLimiter { valid_on_missing_render: true, ..limiter(&["allOf v4 InCIDR"]) };
    assert!(admits_with(&lenient, &[]));
    assert!(admits_with(&lenient, &["", "10.0.0.1"]));
    assert!(!admits_with(&lenient, &["", "11.0.0.1"]));
}

#[test]
fn a_domain_is_judged_by_its_host_however_it_is_written() {
    let admits = |value| admits(&["allOf domain SubdomainOf"], &[value]);
    for value in
        ["WWW.Example.COM.", "example.com:8443", "https://a.example.com/x?y=@z", "bücher.example.com"]
    {
        assert!(admits(value), "{value}");
    }
    for value in [
        "example.com.other.test",
        "other.test/.example.com",
        "other.test/?u=https://example.com",
        "https://example.com@other.test",
        "https://example.com:80@other.test",
        r"https://other.test\.example.com",
        "other.test,www.example.com",
        "example.com/ other.test",
        "10.0.0.1",
    ] {
        assert!(!admits(value), "{value}");
    }
}

#[test]
fn a_limiter_that_cannot_be_used_names_its_field() {
    for (requirement, expected) in [
        ("allOf absent In", "allOf[0].key: the Scan has no annotation"),
        ("anyOf v4 Within", "anyOf[0].operator: \"Within\" is not In,"),
        ("noneOf domain InCIDR", "is \"example.com\": not an IP address or CIDR"),
    ] {
        let fault = check_scope(&limiter(&[requirement]), &annotations(), &StringMap::new()).unwrap_err();
        assert!(fault.to_string().contains(expected), "{fault}");
    }
}
