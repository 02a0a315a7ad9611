//! The lines such as `//! arguments: in, out` by which a source gives its own properties.

/// The names and values among the comments that `source` starts with. A name that comes again goes on with
/// its value. Doxygen's comments look the same, so the caller passes over names that it does not know.
pub fn properties(source: &str) -> Vec<(&str, String)> {
    let (mut found, mut rest) = (Vec::<(&str, String)>::new(), source.trim_start());
    while let Some(end) =
        [("//", "\n"), ("/*", "*/")].iter().find(|marks| rest.starts_with(marks.0))
    {
        let (comment, after) = rest.split_once(end.1).unwrap_or((rest, ""));
        rest = after.trim_start();
        let Some((name, value)) = comment.strip_prefix("//!").and_then(|line| line.split_once(':'))
        else {
            continue;
        };
        match found.iter_mut().find(|known| known.0 == name.trim()) {
            Some((_, start)) => *start += &format!(" {}", value.trim()),
            None => found.push((name.trim(), value.trim().into())),
        }
    }
    found
}
