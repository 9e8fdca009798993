//! Rust source as words and punctuation, without its comments and literals.

pub fn tokens(mut source: &str) -> Vec<&str> {
    let mut tokens = Vec::new();
    while let Some(first) = source.chars().next() {
        let skipped = comment(source).or_else(|| raw_string(source)).or_else(|| quoted(source));
        let length = skipped.unwrap_or_else(|| match source.find(|it| !is_in_word(it)) {
            _ if source.starts_with("::") => 2,
            Some(0) => first.len_utf8(),
            end => end.unwrap_or(source.len()),
        });
        let (token, rest) = source.split_at(length);
        if skipped.is_none() && !first.is_whitespace() {
            tokens.push(token);
        }
        source = rest;
    }
    tokens
}

pub fn is_word(token: &str) -> bool {
    token.starts_with(is_in_word)
}

fn is_in_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// This and the next two give the length of what `source` begins with, if it is of their kind.
fn comment(source: &str) -> Option<usize> {
    match source.get(..2)? {
        "//" => Some(source.find('\n').unwrap_or(source.len())),
        "/*" => Some(source.find("*/")? + 2),
        _ => None,
    }
}

fn raw_string(source: &str) -> Option<usize> {
    let fenced = source.strip_prefix("br").or_else(|| source.strip_prefix('r'))?;
    let opened = fenced.trim_start_matches('#');
    let content = opened.strip_prefix('"')?;
    let end = format!("\"{}", &fenced[..fenced.len() - opened.len()]);
    Some(source.len() - content.len() + content.find(&end)? + end.len())
}

fn quoted(source: &str) -> Option<usize> {
    let quote = source.chars().next().filter(|it| ['"', '\''].contains(it))?;
    let is_lifetime = quote == '\'' && !source.starts_with("'\\") && source.chars().nth(2) != Some('\'');
    if is_lifetime {
        return None;
    }
    let mut characters = source.char_indices().skip(1);
    loop {
        match characters.next()? {
            (_, '\\') => _ = characters.next(),
            (end, character) if character == quote => return Some(end + 1),
            _ => {}
        }
    }
}
