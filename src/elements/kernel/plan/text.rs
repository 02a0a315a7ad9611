//! Finds words in C++ and PTX.

pub fn is_in_identifier(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

pub fn without_comments(text: &str) -> String {
    let (mut code, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once('/') {
        code.push_str(before);
        rest = match after.as_bytes().first() {
            Some(b'/') => after.find('\n').map_or("", |end| &after[end..]),
            Some(b'*') => after.split_once("*/").map_or("", |parts| parts.1),
            _ => after,
        };
    }
    code + rest
}

/// The text before and after the first place where `name` is a whole word.
pub fn around<'a>(text: &'a str, name: &str) -> Option<(&'a str, &'a str)> {
    let sides = text.match_indices(name).map(|(at, _)| (&text[..at], &text[at + name.len()..]));
    sides.into_iter().find(|(before, after)| {
        !before.ends_with(is_in_identifier) && !after.starts_with(is_in_identifier)
    })
}
