//! The settings that parsers take from their ParseDefinition or Scan.

use std::collections::BTreeMap;
use std::io::Write;
use std::process::Command;

use scanmill_findings::{Context, Error};
use serde_json::{Value, json};

use crate::{assert_has, context, fixture, parse_in, parser};

fn setting(name: &str, value: &str) -> BTreeMap<String, String> {
    [(name.to_owned(), value.to_owned())].into()
}

fn parse_with(name: &str, env: BTreeMap<String, String>) -> Result<Vec<Value>, Error> {
    parse_in(&Context { env, ..context() }, parser(name), &fixture(parser(name)))
}

#[test]
fn gitleaks_links_commits_to_the_annotated_repository() {
    let annotations = setting("metadata.scan.securecodebox.io/git-repo-url", "https://code.test/shop.git/");
    let gitleaks = parser("gitleaks-json");
    let findings = parse_in(&Context { annotations, ..context() }, gitleaks, &fixture(gitleaks)).unwrap();
    let commits = json!([{"attributes": {"commit": "https://code.test/shop/commit/abc123"}}, {"attributes": {"commit": ""}}]);
    assert_has(&findings, &commits);
}

#[test]
fn subfinder_adds_each_target_domain_once_when_asked() {
    let names = |value: &str, report: &str| {
        let parameters = ["-all", "-d", "a.test,B.test", "--domain=c.test"].map(String::from).into();
        let context = Context { env: setting("INCLUDE_TARGET_DOMAIN", value), parameters, ..context() };
        let findings = parse_in(&context, parser("subfinder-json"), report.as_bytes()).unwrap();
        findings.iter().map(|finding| finding["name"].as_str().unwrap().to_owned()).collect::<Vec<_>>()
    };
    let report = r#"{"host":"c.test","input":"c.test","source":"x"} {"host":"w.d.test","input":"d.test","source":"x"}"#;
    assert_eq!(names("True", report), ["c.test", "w.d.test", "a.test", "b.test", "d.test"]);
    assert_eq!(names("true", ""), ["a.test", "b.test", "c.test"]);
    assert_eq!(names("false", report), ["c.test", "w.d.test"]);
    let unclear = parse_with("subfinder-json", setting("INCLUDE_TARGET_DOMAIN", "perhaps"));
    assert!(matches!(unclear, Err(Error::Setting { .. })));
}

/// A file with a recipient whose private key nobody has.
fn recipient_file() -> tempfile::NamedTempFile {
    let key = bech32::encode::<bech32::Bech32>(bech32::Hrp::parse("age").unwrap(), &[9; 32]).unwrap();
    let mut file = tempfile::NamedTempFile::new().unwrap();
    write!(file, "# team key\r\n{key}\r\n").unwrap();
    file
}

#[test]
fn ncrack_reads_a_mounted_key_only_when_told_to_and_never_falls_back_to_plain_text() {
    let (ncrack, file) = (parser("ncrack-xml"), recipient_file());
    let mut env = setting("ENCRYPTION_KEY_LOCATION", file.path().to_str().unwrap());
    assert!(ncrack.needs_mounted_files(&env) && !parser("nmap-xml").needs_mounted_files(&env));
    for unusable in
        [env.clone(), setting("ENCRYPTION_KEY", "-----BEGIN PUBLIC KEY-----"), setting("ENCRYPTION_KEY", "")]
    {
        assert!(matches!(parse_with("ncrack-xml", unusable), Err(Error::Setting { .. })));
    }

    ncrack.load_mounted_files(&mut env).unwrap();
    let findings = Value::from(parse_with("ncrack-xml", env).unwrap()).to_string();
    assert_eq!(findings.matches("-----BEGIN AGE ENCRYPTED FILE-----").count(), 2);
    assert!(!findings.contains("s&same"));
}

#[test]
fn age_decrypts_the_passwords_that_ncrack_found() {
    let folder = tempfile::tempdir().unwrap();
    let run = |program: &str, arguments: &[&str]| {
        let output = Command::new(program).args(arguments).current_dir(&folder).output()?;
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        std::io::Result::Ok(String::from_utf8(output.stdout).unwrap())
    };
    if let Err(error) = run("age-keygen", &["-o", "key"]) {
        assert!(std::env::var_os("CI").is_none(), "age-keygen is needed: {error}");
        return eprintln!("skipped: age is not installed");
    }
    let recipient = run("age-keygen", &["-y", "key"]).unwrap();
    let findings = parse_with("ncrack-xml", setting("ENCRYPTION_KEY", &recipient)).unwrap();
    let decrypt = |finding: &Value| {
        // As after `echo`, which adds a line end.
        let armored = format!("{}\n", finding["attributes"]["password"].as_str().unwrap());
        std::fs::write(folder.path().join("password"), armored).unwrap();
        run("age", &["-d", "-i", "key", "password"]).unwrap()
    };
    assert_eq!(findings.iter().map(decrypt).collect::<Vec<_>>(), ["s&same", ""]);
}
