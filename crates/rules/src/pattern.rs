//! The `matches.anyOf` of cascading rules and post-processing rules: a partial deep match over a finding.

use scanmill_findings::Severity;
use serde_json::{Number, Value};

/// How the strings of a pattern are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strings {
    /// A string matches itself.
    Literal,
    /// `*` is any run of characters, `\*` is a star, and a leading `!` negates the rest.
    Wildcards,
}

/// Patterns of which at least one must match. With no patterns, nothing matches.
///
/// An object matches when each key it names is present and matches, and a list when each of its items
/// matches some item. Letter case and types count: `"443"` is not `443`. A finding's `severity` alone
/// is always a wildcard, matches in any letter case, and may be `CRITICAL`. `HIGH` matches those too, as it is
/// what they store.
#[derive(Clone, Debug)]
pub struct AnyOf(Vec<Pattern>);

impl AnyOf {
    pub fn new<'a>(patterns: impl IntoIterator<Item = &'a Value>, strings: Strings) -> Self {
        Self(patterns.into_iter().map(|pattern| Pattern::of_finding(pattern, strings)).collect())
    }

    pub fn matches(&self, finding: &Value) -> bool {
        self.0.iter().any(|pattern| pattern.matches(finding))
    }
}

#[derive(Clone, Debug)]
enum Pattern {
    Fields(Vec<(String, Pattern)>),
    Items(Vec<Pattern>),
    Wildcard(Wildcard),
    Number(Number),
    Equal(Value),
    /// A finding that matches the rest of the pattern, and whose severity fits.
    Rated(Box<Pattern>, Wildcard),
}

impl Pattern {
    fn of_finding(pattern: &Value, strings: Strings) -> Self {
        let mut rest = pattern.clone();
        match rest.as_object_mut().and_then(|fields| fields.remove("severity")) {
            Some(Value::String(severity)) => Self::Rated(
                Box::new(Self::new(&rest, strings)),
                Wildcard::new(&severity.to_ascii_uppercase()),
            ),
            _ => Self::new(pattern, strings),
        }
    }

    fn new(pattern: &Value, strings: Strings) -> Self {
        match pattern {
            Value::Object(fields) => Self::Fields(
                fields.iter().map(|(key, value)| (key.clone(), Self::new(value, strings))).collect(),
            ),
            Value::Array(items) => Self::Items(items.iter().map(|item| Self::new(item, strings)).collect()),
            Value::String(text) if strings == Strings::Wildcards => Self::Wildcard(Wildcard::new(text)),
            Value::Number(number) => Self::Number(number.clone()),
            other => Self::Equal(other.clone()),
        }
    }

    fn matches(&self, value: &Value) -> bool {
        match (self, value) {
            (Self::Fields(patterns), Value::Object(fields)) => patterns
                .iter()
                .all(|(key, pattern)| fields.get(key).is_some_and(|field| pattern.matches(field))),
            (Self::Rated(rest, severity), Value::Object(fields)) => {
                let Some(stored) = fields.get("severity").and_then(Value::as_str) else { return false };
                let rated = Severity::of(fields).filter(|it| *it == Severity::Critical).map(Severity::as_str);
                let names = [stored.to_ascii_uppercase().as_str()]
                    .into_iter()
                    .chain(rated)
                    .any(|it| severity.fits(it).is_some());
                names != severity.negated && rest.matches(value)
            }
            (Self::Items(patterns), Value::Array(items)) => {
                patterns.iter().all(|pattern| items.iter().any(|item| pattern.matches(item)))
            }
            (Self::Wildcard(wildcard), Value::String(text)) => wildcard.matches(text),
            // JSON has one number type, so 443.0 is 443.
            (Self::Number(a), Value::Number(b)) if a.is_f64() || b.is_f64() => a.as_f64() == b.as_f64(),
            (Self::Number(a), Value::Number(b)) => a == b,
            (Self::Equal(expected), _) => expected == value,
            _ => false,
        }
    }
}

/// A string pattern, cut at its stars.
#[derive(Clone, Debug)]
struct Wildcard {
    negated: bool,
    prefix: String,
    after_stars: Vec<String>,
}

impl Wildcard {
    fn new(pattern: &str) -> Self {
        let positive = pattern.strip_prefix('!');
        let mut wildcard =
            Self { negated: positive.is_some(), prefix: String::new(), after_stars: Vec::new() };
        let mut chars = positive.unwrap_or(pattern).chars().peekable();
        while let Some(next) = chars.next() {
            if next == '*' {
                wildcard.after_stars.push(String::new());
            } else {
                let literal = chars.next_if(|&escaped| next == '\\' && escaped == '*').unwrap_or(next);
                wildcard.after_stars.last_mut().unwrap_or(&mut wildcard.prefix).push(literal);
            }
        }
        wildcard
    }

    fn matches(&self, text: &str) -> bool {
        self.fits(text).is_some() != self.negated
    }

    /// The leftmost place for each piece leaves the most room for the rest, so nothing backtracks.
    fn fits(&self, text: &str) -> Option<()> {
        let rest = text.strip_prefix(&self.prefix)?;
        let Some((suffix, middle)) = self.after_stars.split_last() else {
            return rest.is_empty().then_some(());
        };
        let rest = rest.strip_suffix(suffix)?;
        middle.iter().try_fold(rest, |rest, piece| Some(rest.split_once(piece)?.1)).map(drop)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn wild(pattern: &Value, finding: &Value) -> bool {
        AnyOf::new([pattern], Strings::Wildcards).matches(finding)
    }

    #[test]
    fn a_pattern_names_only_the_fields_it_cares_about() {
        let finding = json!({"category": "Open Port", "attributes": {"port": 443, "state": "open"}});
        assert!(wild(&json!({}), &finding));
        assert!(wild(&json!({"attributes": {"port": 443}}), &finding));
        assert!(wild(&json!({"attributes": {"port": 443.0}}), &finding));
        assert!(!wild(&json!({"attributes": {"port": "443"}}), &finding));
        assert!(!wild(&json!({"category": "Open Port", "attributes": {"port": 80}}), &finding));
        assert!(!wild(&json!({"attributes": {"service": "!ssh"}}), &finding));
    }

    #[test]
    fn one_matching_pattern_is_enough_and_no_pattern_matches_nothing() {
        let finding = json!({"name": "b"});
        assert!(
            AnyOf::new(&[json!({"name": "a"}), json!({"name": "b"})], Strings::Literal).matches(&finding)
        );
        assert!(!AnyOf::new([], Strings::Literal).matches(&finding));
    }

    #[test]
    fn a_list_matches_any_superset_in_any_order() {
        let finding = json!({"tags": ["a", {"id": 1, "more": true}, null]});
        assert!(wild(&json!({"tags": [null, {"id": 1}, "a"]}), &finding));
        assert!(!wild(&json!({"tags": ["a", "b"]}), &finding));
    }

    #[test]
    fn stars_and_negation_cover_the_whole_string_and_respect_case() {
        for (pattern, text, expected) in [
            ("http*", "http", true),
            ("http*", "https-alt", true),
            ("http*", "HTTPS", false),
            ("http", "https", false),
            ("*a*b", "x\na\nb", true),
            ("ab*ba", "aba", false),
            ("*b*a*", "ab", false),
            ("!http*", "ssh", true),
            ("!http*", "https", false),
            (r"\*.example.com", "*.example.com", true),
            (r"\*.example.com", "www.example.com", false),
            (r"C:\dir", r"C:\dir", true),
            ("a.c", "abc", false),
        ] {
            assert_eq!(wild(&json!(pattern), &json!(text)), expected, "{pattern} against {text}");
        }
    }

    #[test]
    fn literal_strings_have_no_special_characters() {
        let literal = AnyOf::new([&json!("!http*")], Strings::Literal);
        assert!(literal.matches(&json!("!http*")));
        assert!(!literal.matches(&json!("ssh")));
    }
}
