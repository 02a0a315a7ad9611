//! The `options` property: nvcc's words, as NVRTC takes them.

/// Options whose value may be the next word, and how to join it on.
const WITH_VALUES: [(&str, &str); 9] = [
    ("-I", ""),
    ("-D", ""),
    ("-U", ""),
    ("-include", "="),
    ("--include-path", "="),
    ("--define-macro", "="),
    ("-std", "="),
    ("--std", "="),
    ("-maxrregcount", "="),
];

pub fn for_nvrtc(words: impl IntoIterator<Item = String>) -> Result<Vec<String>, String> {
    let (mut words, mut options) = (words.into_iter(), Vec::new());
    while let Some(word) = words.next() {
        if ["-arch", "--gpu-architecture", "-gencode"].iter().any(|name| word.starts_with(name)) {
            return Err(format!(
                "options has {word}, but the code is compiled for the GPU in use. Leave that out"
            ));
        }
        match WITH_VALUES.iter().find(|(name, _)| *name == word) {
            Some((_, joint)) => {
                let value = words
                    .next()
                    .ok_or_else(|| format!("options ends in {word}, which needs a value"))?;
                options.push(format!("{word}{joint}{value}"));
            }
            // These are for host code. Device code is always optimised.
            None if ["-O1", "-O2", "-O3"].contains(&word.as_str()) => {}
            None => options.push(word),
        }
    }
    Ok(options)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nvccs_words_become_nvrtcs() {
        let read = |text: &str| for_nvrtc(text.split(' ').map(String::from)).ok();
        assert_eq!(read("-I a -O3 -std c++17 -DN=1").unwrap(), ["-Ia", "-std=c++17", "-DN=1"]);
        assert_eq!(["-D", "-arch=sm_53", "-gencode x"].map(read), [None, None, None]);
    }
}
