//! The findings file and its summary.

use scanmill_findings::{Error, Finding, FindingsReader, FindingsWriter, Summary};
use serde_json::json;

use crate::{context, fixture, parser};

fn rewrite(file: &str, max_bytes: u64) -> Result<(String, Summary), Error> {
    let mut output = Vec::new();
    let mut writer = FindingsWriter::new(&mut output, max_bytes);
    FindingsReader::new(file.as_bytes()).try_for_each(|finding| writer.write(&finding?))?;
    let summary = writer.finish()?;
    Ok((String::from_utf8(output).unwrap(), summary))
}

#[test]
fn findings_of_other_parsers_come_back_whole() {
    let file = "[\n{\"z\":null,\"severity\":\"high\",\"category\":\"A\",\"x\":{\"b\":[1,2.5],\"a\":{}}},\n\
                {\"severity\":\"CRITICAL\",\"category\":\"A\"}\n]\n";
    let (rewritten, summary) = rewrite(file, u64::MAX).unwrap();
    assert_eq!(rewritten, file);
    assert_eq!(
        (summary.count, summary.severities.to_string(), summary.categories["A"]),
        (2, "1 critical, 1 high".into(), 2)
    );
    assert_eq!(rewrite(" [ ] ", u64::MAX).unwrap(), ("[]\n".to_owned(), Summary::default()));
}

#[test]
fn a_broken_findings_file_ends_in_one_error() {
    for file in ["", "null", "{}", "[{}", "[{},", "[{},]", "[{} {}]", "[1]", "[{}] []"] {
        let outcomes: Vec<_> = FindingsReader::new(file.as_bytes()).skip_while(Result::is_ok).collect();
        assert!(
            matches!(outcomes[..], [Err(Error::Invalid { position: Some(_), .. })]),
            "{file}: {outcomes:?}"
        );
    }
}

#[test]
fn the_output_limit_is_exact_and_final() {
    let (nmap, mut file) = (parser("nmap-xml"), Vec::new());
    let convert = |file: &mut Vec<u8>, limit| nmap.convert(fixture(nmap).as_slice(), &context(), file, limit);
    convert(&mut file, u64::MAX).unwrap();
    let size = file.len() as u64;
    convert(&mut Vec::new(), size).unwrap();
    file.clear();
    let error = convert(&mut file, size - 1).unwrap_err();
    assert!(matches!(error, Error::OutputTooLarge { .. }));
    assert!(FindingsReader::new(file.as_slice()).summarize().is_err(), "an abandoned file is not valid");
}

#[test]
fn categories_are_bounded_in_number_and_length_and_still_add_up() {
    let mut summary = Summary::default();
    for number in 0..1_000 {
        let category = format!("{number}{}", "é".repeat(200));
        summary.add(&serde_json::from_value::<Finding>(json!({"category": category})).unwrap());
    }
    assert_eq!(summary.categories.len(), Summary::MAX_CATEGORIES + 1);
    assert!(summary.categories.keys().all(|name| name.len() <= Summary::MAX_CATEGORY_BYTES));
    assert_eq!(summary.categories[Summary::OTHER_CATEGORIES], 1_000 - 64);
}
