use serde_json::json;

use super::*;

fn render(source: &str, data: &Value) -> Rendered {
    Template::parse(source).unwrap().render(&[data]).unwrap()
}

fn random_text(rng: &mut fastrand::Rng, parts: &[&str], max: usize) -> String {
    (0..rng.usize(..=max)).map(|_| *rng.choice(parts).unwrap()).collect()
}

/// What the kubelet does to a command, with `X` as the only variable.
fn expand(argument: &str) -> String {
    let Some((before, rest)) = argument.split_once('$') else { return argument.to_owned() };
    match (rest.strip_prefix('$'), rest.strip_prefix('(').and_then(|rest| rest.split_once(')'))) {
        (Some(rest), _) => format!("{before}${}", expand(rest)),
        (_, Some(("X", rest))) => format!("{before}secret{}", expand(rest)),
        (_, Some((name, rest))) => format!("{before}$({name}){}", expand(rest)),
        _ => format!("{before}${}", expand(rest)),
    }
}

#[test]
fn tags_render_as_in_mustache_with_nothing_escaped() {
    let data = json!({
        "url": "https://example.com/?a=1&b=<2>", "port": 443, "none": null, "empty": [], "zero": 0,
        "ips": ["10.0.0.1", "10.0.0.2"], "hosts": [{"name": "a"}, {"name": "b", "port": 80}],
    });
    for (source, expected) in [
        ("{{url}}", "https://example.com/?a=1&b=<2>"),
        ("{{{ port }}} {{& port}} {{ port }}", "443 443 443"),
        ("[{{none}}{{absent.deeper}}{{! a comment }}]", "[]"),
        ("{{ips}} {{ips.1}} {{hosts.0}}", r#"10.0.0.1,10.0.0.2 10.0.0.2 {"name":"a"}"#),
        ("{{#ips}}<{{.}}>{{/ips}}", "<10.0.0.1><10.0.0.2>"),
        ("{{#hosts}}{{name}}:{{port}} {{/hosts}}", "a:443 b:80 "),
        ("{{^empty}}a{{/empty}}{{^port}}b{{/port}}{{#zero}}c{{/zero}}", "a"),
        ("{{=<% %>=}}{{BaseURL}}:<% port %>", "{{BaseURL}}:443"),
        ("a\r\n  {{#ips}}\r\n{{.}}\r\n  {{/ips}}\r\nb", "a\r\n10.0.0.1\r\n10.0.0.2\r\nb"),
    ] {
        assert_eq!(render(source, &data).into_text(), expected, "{source}");
    }
}

#[test]
fn a_fault_is_named_with_its_position() {
    for (source, expected) in [
        ("ä {{host", "line 1, column 3: this tag is never closed with }}"),
        ("{{{host}}", "line 1, column 1: this tag is never closed with }}}"),
        ("a\n {{#x}}b", "line 2, column 2: section \"x\" is never closed"),
        ("{{#x}}{{/y}}", "line 1, column 7: \"y\" is not the open section"),
        ("{{}}", "line 1, column 1: this tag names nothing"),
        ("{{> other}}", "line 1, column 1: partials are not supported"),
        (&"{{#a}}".repeat(10_000), "line 1, column 97: sections nest deeper than 16"),
    ] {
        assert_eq!(Template::parse(source).unwrap_err().to_string(), expected);
    }
}

#[test]
fn nested_sections_cannot_run_away_even_with_no_output() {
    let data = json!({"list": vec![1; 100], "long": "x".repeat(MAX_BYTES)});
    for source in [format!("{}{}", "{{#list}}".repeat(10), "{{/list}}".repeat(10)), "{{long}}!".to_owned()] {
        assert_eq!(Template::parse(&source).unwrap().render(&[&data]), Err(TooLarge));
    }
}

#[test]
fn list_helpers_give_items_and_a_missing_one_is_empty() {
    let data = json!({"a": {"names": ["x", "y"], "hosts": [{"ip": "1"}, {}], "csv": "p, q,"}});
    let aliases =
        Aliases::from([("names".into(), Template::parse_list("{{#asList}}a.names{{/asList}}").unwrap())]);
    for (source, expected) in [
        ("{{$.names}}", &["x", "y"][..]),
        ("{{#asList}}{{a.names}}{{/asList}}", &["x", "y"]),
        ("{{#asList}}a.absent{{/asList}}", &[""]),
        ("{{#getValues}}a.hosts.ip{{/getValues}}", &["1", ""]),
        ("{{#split}}{{a.csv}}{{/split}}", &["p", "q"]),
    ] {
        let rendered = Template::parse_list(source).unwrap().render_with(&[&data], &aliases).unwrap();
        assert_eq!(rendered.items().collect::<Vec<_>>(), expected, "{source}");
    }
}

#[test]
fn data_cannot_start_a_flag_but_the_author_can() {
    let data = json!({"flag": "--script=x", "nul": "a\0b", "yes": true});
    for source in ["{{flag}}", "{{absent}}{{flag}}", "{{absent}}-staging", "nmap {{flag}}"] {
        assert_eq!(render(source, &data).to_argument(), Err(UnsafeArgument::Flag), "{source}");
    }
    for source in ["--name={{flag}}", "{{#yes}}-v{{/yes}}"] {
        assert!(render(source, &data).to_argument().is_ok(), "{source}");
    }
    assert_eq!(render("{{nul}}", &data).to_argument(), Err(UnsafeArgument::Nul));
}

#[test]
fn data_survives_variable_expansion_while_the_authors_variables_expand() {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut text = || random_text(&mut rng, &["$", "(", ")", "X", "$(X)", "é"], 4);
    for _ in 0..3000 {
        let (a, b) = (text(), text());
        for (source, expected) in [
            ("$(X){{a}}{{b}}$(X)", format!("secret{a}{b}secret")),
            ("${{a}}{{b}}", format!("${a}{b}")),
            ("$${{a}}(X)", format!("${a}(X)")),
        ] {
            let argument = render(source, &json!({"a": a, "b": b})).to_argument().unwrap();
            assert_eq!(expand(&argument), expected, "{source} gave {argument}");
        }
    }
}

#[test]
fn any_text_gives_a_valid_label_value() {
    for (text, expected) in [
        ("Open Port", "Open-Port"),
        ("_a.b_c-d/", "a.b_c-d"),
        ("fe80::1", "fe80--1"),
        ("日本", ""),
        (&format!("{}.b", "a".repeat(62)), &"a".repeat(62)),
    ] {
        assert_eq!(render("{{.}}", &json!(text)).to_label_value(), expected);
    }
}

#[test]
fn random_source_renders_or_is_refused_at_a_place_inside_it() {
    let parts =
        ["{{", "}}", "{", "}", "#", "/", "^", "=", "!", "a", ".", " ", "\n", "é", "{{#split}}", "{{/split}}"];
    let mut rng = fastrand::Rng::with_seed(2);
    for _ in 0..20_000 {
        let source = random_text(&mut rng, &parts, 10);
        match Template::parse_list(&source) {
            Ok(template) => assert!(template.render(&[&json!({"a": ["é", 1]})]).is_ok(), "{source}"),
            Err(error) => assert!(error.column <= source.len(), "{source}"),
        }
    }
}
