//! Finds the patches in a script through which Codex calls its tools.

const BEGIN: &str = "*** Begin Patch";
const END: &str = "*** End Patch";

/// The patches that the script spells out: as one string, or as strings that it joins. One with a computed part is
/// left out.
pub(super) fn patches(mut script: &str) -> Vec<String> {
    let mut patches = Vec::new();
    while let Some(begin) = script.find(BEGIN) {
        let before = script[..begin].trim_end_matches("\\n").trim_end();
        let is_raw = before.ends_with("String.raw`");
        let quote = before.chars().next_back().unwrap_or_default();
        script = &script[begin..];
        match joined_strings(&mut script, quote, is_raw) {
            Some(patch) => patches.push(patch),
            None => script = script.strip_prefix(BEGIN).unwrap_or(script),
        }
    }
    patches
}

/// Reads on from inside a string, up to the end of the one that closes the patch.
fn joined_strings(script: &mut &str, mut quote: char, is_raw: bool) -> Option<String> {
    let mut patch = String::new();
    loop {
        let part = rest_of_string(script, quote, is_raw)?;
        patch += &part;
        if part.contains(END) {
            return Some(patch);
        }
        let (separator, rest) = script.trim_start().split_at_checked(1)?;
        match separator {
            "," if !patch.ends_with('\n') || part.is_empty() => patch.push('\n'),
            "," | "+" => {}
            _ => return None,
        }
        let mut rest = rest.trim_start().chars();
        quote = rest.next()?;
        *script = rest.as_str();
    }
}

fn rest_of_string(script: &mut &str, quote: char, is_raw: bool) -> Option<String> {
    if !matches!(quote, '"' | '\'' | '`') {
        return None;
    }
    let (mut text, mut is_computed) = (String::new(), false);
    let mut rest = std::mem::take(script).chars();
    loop {
        match rest.next()? {
            character if character == quote => break,
            '\\' if is_raw => text.extend(['\\', rest.next()?]),
            '\\' => match rest.next()? {
                'n' => text.push('\n'),
                'r' => text.push('\r'),
                't' => text.push('\t'),
                '\n' => {}
                'u' => {
                    let code = u32::from_str_radix(&rest.by_ref().take(4).collect::<String>(), 16).ok();
                    text.push(code.and_then(char::from_u32).unwrap_or(char::REPLACEMENT_CHARACTER));
                }
                other => text.push(other),
            },
            character => {
                is_computed |= quote == '`' && character == '$' && rest.as_str().starts_with('{');
                text.push(character);
            }
        }
    }
    *script = rest.as_str();
    (!is_computed).then_some(text)
}
