use serde_json::json;

use super::*;

const ITEM: Variable = Variable { name: "item", fields: &["name", "port", "tags", "more"] };

fn item() -> Value {
    json!({"name": "Web.example.com", "port": 443, "tags": ["a", "b"], "more": {"ip": "10.1.2.3", "cvss": 7.5}})
}

fn evaluate(source: &str, value: &Value) -> Result<bool, EvaluationError> {
    let expression = Expression::compile(source, &[ITEM]).unwrap_or_else(|error| panic!("{source}: {error}"));
    expression.holds(&Inputs::new([(ITEM, value)]), &mut Budget::default())
}

fn refusal(source: &str) -> String {
    Expression::compile(source, &[ITEM]).unwrap_err().to_string()
}

#[test]
fn conditions_read_json_as_cel_does() {
    for source in [
        "item.port == 443 && item.port + 1 in [444] && -item.port < 0 && item.port % 2 != 0",
        "item.more.cvss >= 7 && type(item.port) == int",
        "item.name.lowerAscii().endsWith('.example.com') && item.name.split('.')[0] == 'Web'",
        r"item.name.matches('^\\w+\\.example') && !matches(item.name, '^x')",
        "item.tags.exists(t, t == 'b') && item.tags.map(t, t + t) == ['aa', 'bb']",
        "item.tags.filter(t, t != 'a').size() == 1 && item.tags.exists_one(t, t == 'a')",
        "!has(item.more.absent) && item.more.?absent.orValue(1) == 1 && item.more[?'ip'].hasValue()",
        "item.more.absent == 1 || (item['port'] > 0 ? true : false)",
        "cidr('10.0.0.0/8').containsIP(item.more.ip) && {'a': 1}.a == 1",
        &vec!["item.port == 443"; 150].join(" && "),
    ] {
        assert_eq!(evaluate(source, &item()), Ok(true), "{source}");
    }
    assert_eq!(evaluate("item.port == 80", &item()), Ok(false));
}

#[test]
fn a_fault_is_named_with_its_position() {
    for (source, expected) in [
        ("item.port ==\n  == 1", "line 2, column 3: Syntax error"),
        ("'é' == iten.port", "line 1, column 8: unknown name \"iten\": use item"),
        ("item.prot == 1", "line 1, column 5: item has no field \"prot\""),
        ("item.name.replace('', 'x') == ''", "line 1, column 18: unknown function \"replace\""),
        ("item.name.matches(item.name)", "line 1, column 18: matches() takes"),
        ("item.name.matches('(')", "line 1, column 19: regex parse error"),
        ("item.name.matches('(a{1000}){1000}')", "line 1, column 19: this regular expression is too large"),
        (&" ".repeat(5000), "line 1, column 4097: longer than"),
    ] {
        assert!(refusal(source).starts_with(expected), "{source}: {}", refusal(source));
    }
}

#[test]
fn a_failed_evaluation_says_why_without_quoting_the_data() {
    assert_eq!(evaluate("item.more.absent == 1", &item()), Err(EvaluationError::AbsentField));
    assert_eq!(evaluate("item.port", &item()), Err(EvaluationError::NotBoolean));
    for source in ["int(item.name) == 1", "item.name - 1 == 1", "item.name > 1"] {
        let error = evaluate(source, &item()).unwrap_err().to_string();
        assert!(error.starts_with("the expression failed") && !error.contains("example"), "{error}");
    }
}

#[test]
fn loops_doubling_and_searches_all_run_out_of_budget() {
    let large = json!({"name": "a".repeat(1 << 20), "tags": vec![1; 1000], "port": "x"});
    for source in [
        "item.tags.all(a, item.tags.all(b, item.tags.all(c, true))) || true",
        &format!("[item.port]{}.size() > 0", ".map(s, s + s + s + s + s + s + s + s)".repeat(10)),
        &format!("[1]{}.size() > 0", ".map(s, [s, s, s, s, s, s, s, s])".repeat(10)),
        "item.tags.all(t, !item.name.contains('b'))",
        "item.name.matches('[ab]{500}c')",
    ] {
        assert_eq!(evaluate(source, &large), Err(EvaluationError::TooCostly), "{source}");
    }
    assert_eq!(
        evaluate("item.tags.map(t, t + 1).size() == 1000 && item.name.contains('a')", &large),
        Ok(true)
    );
}

#[test]
fn a_kept_budget_allows_a_rare_costly_input_but_not_a_stream_of_them() {
    let expression = Expression::compile("item.name.contains('a')", &[ITEM]).unwrap();
    let mut budget = Budget::default();
    let mut offer = |value: &Value| expression.holds(&Inputs::new([(ITEM, value)]), &mut budget);
    let large = json!({"name": "a".repeat(2 << 20)});
    assert_eq!(offer(&large), Ok(true));
    assert_eq!(offer(&large), Err(EvaluationError::TooCostly));
    assert_eq!(offer(&item()), Ok(true));
}

#[test]
fn no_nesting_overflows_the_stack() {
    let shapes = [
        ("(", ")"),
        ("[", "]"),
        ("{1:", "}"),
        ("int(", ")"),
        ("", "+1"),
        ("", ".a"),
        ("", "[0]"),
        ("", ".trim()"),
        ("1?1:", ""),
        ("-(", ")"),
        ("[1].all(x,", ")"),
        ("(", ""),
    ];
    for (open, close) in shapes {
        let nest = |depth: usize| format!("{}item.more{}", open.repeat(depth), close.repeat(depth));
        let deepest = (MAX_BYTES - 9) / (open.len() + close.len());
        assert!(Expression::compile(&nest(deepest), &[ITEM]).is_err(), "{open}{close}");
        let mut accepted =
            (1..=usize::from(MAX_DEPTH)).rev().map(|depth| Expression::compile(&nest(depth), &[ITEM]));
        if let Some(expression) = accepted.find_map(Result::ok) {
            assert!(expression.holds(&Inputs::new([(ITEM, &item())]), &mut Budget::default()).is_err());
        }
    }
}

#[test]
fn random_source_is_evaluated_or_refused_without_a_panic() {
    let parts = [
        "item",
        ".tags",
        ".name",
        ".",
        "?",
        "(",
        ")",
        "[",
        "]",
        "{",
        "}",
        ":",
        ",",
        "'é'",
        "'",
        "\"",
        "\\",
        "é",
        "1",
        "-",
        "!",
        "==",
        "&&",
        "+",
        " in ",
        "has(",
        ".all(x,",
        ".map(",
        ".matches(",
        ".substring(",
        "b'\\xff'",
        "`",
        "9223372036854775808",
        "0x",
        "1e999",
        "\n",
        "//",
        "r'",
        "'\\ud800'",
    ];
    let mut rng = fastrand::Rng::with_seed(3);
    let mut refused = 0;
    for _ in 0..1000 {
        let source: String = (0..rng.usize(..8)).map(|_| rng.choice(parts).unwrap()).collect();
        match Expression::compile(&source, &[ITEM]) {
            Ok(expression) => drop(expression.holds(&Inputs::new([(ITEM, &item())]), &mut Budget::default())),
            Err(_) => refused += 1,
        }
    }
    assert!((1..1000).contains(&refused));
}
