//! Masks the credentials in headers, in whole HTTP messages and in curl commands.

use std::borrow::Cow;

use super::{MASK, template, text};

/// A credential may travel in a header of any name, so only these keep their values.
const HARMLESS: &str = "accept age allow alt-svc cache-control connection date dnt etag expect expires host \
    keep-alive last-modified link location origin permissions-policy pragma range referer referrer-policy \
    retry-after server strict-transport-security te transfer-encoding upgrade upgrade-insecure-requests \
    user-agent vary via www-authenticate x-api-version x-aspnet-version x-cache x-content-type-options \
    x-forwarded-for x-forwarded-host x-forwarded-proto x-frame-options x-generator x-powered-by \
    x-requested-with x-xss-protection";
const HARMLESS_FAMILIES: [&str; 6] =
    ["accept-", "access-control-", "content-", "cross-origin-", "if-", "sec-fetch-"];

/// A header's value. One that is among the `placeholders` stays.
pub(crate) fn header_value<'a>(name: &str, value: &'a str, placeholders: &[&str]) -> Cow<'a, str> {
    let name = name.trim().to_ascii_lowercase();
    let is_harmless = HARMLESS.split(' ').any(|harmless| harmless == name)
        || HARMLESS_FAMILIES.iter().any(|family| name.starts_with(family));
    if is_harmless || matches!(value, "" | MASK) || placeholders.contains(&value) {
        template(value, placeholders)
    } else {
        MASK.into()
    }
}

fn header_line(line: &str) -> String {
    let Some((name, rest)) = line.split_once(':') else { return text(line).into() };
    let value = rest.trim();
    let (before, after) = rest.split_once(value).unwrap_or_default();
    format!("{name}:{before}{}{after}", header_value(name, value, &[]))
}

/// A request or a response. Those of other protocols are masked as any text is.
pub(crate) fn message(message: &str) -> Cow<'_, str> {
    let (start, rest) = message.split_at(message.find('\n').map_or(message.len(), |end| end + 1));
    if !start.contains("HTTP/") {
        return text(message);
    }
    let headers = || rest.split_inclusive('\n').take_while(|line| !line.trim().is_empty());
    let body = &rest[headers().map(str::len).sum()..];
    let masked = [text(start), headers().map(header_line).collect(), text(body)].concat();
    if masked == message { message.into() } else { masked.into() }
}

pub(crate) fn curl_command(command: &str) -> Cow<'_, str> {
    let mut option = String::new();
    let masked = shell_words(command).map(|written| {
        let word = unquoted(written);
        let masked = match option.as_str() {
            "-H" | "--header" | "--proxy-header" => header_line(&word),
            "-u" | "--user" | "-U" | "--proxy-user" | "-b" | "--cookie" | "--oauth2-bearer" => MASK.into(),
            _ => text(&word).into(),
        };
        let is_same = masked == word;
        option = word;
        if is_same { Cow::from(written) } else { format!("'{}'", masked.replace('\'', r"'\''")).into() }
    });
    let masked = masked.collect::<Vec<_>>().join(" ");
    if masked == command { command.into() } else { masked.into() }
}

/// Follows a shell's quotes and escapes.
#[derive(Default)]
struct Quoting {
    quote: Option<char>,
    is_escaped: bool,
}

impl Quoting {
    /// Takes a character, and says whether it stands for itself.
    fn is_literal(&mut self, character: char) -> bool {
        match (character, self.quote) {
            _ if std::mem::take(&mut self.is_escaped) => return true,
            ('\\', None | Some('"')) => self.is_escaped = true,
            ('\'' | '"', None) => self.quote = Some(character),
            (_, Some(quote)) if character == quote => self.quote = None,
            _ => return true,
        }
        false
    }
}

/// The words of a command, each with its quotes.
fn shell_words(command: &str) -> impl Iterator<Item = &str> {
    let mut quoting = Quoting::default();
    command.split(move |character| {
        let is_bare = quoting.quote.is_none() && !quoting.is_escaped;
        quoting.is_literal(character) && is_bare && character == ' '
    })
}

fn unquoted(word: &str) -> String {
    let mut quoting = Quoting::default();
    word.chars().filter(|character| quoting.is_literal(*character)).collect()
}
