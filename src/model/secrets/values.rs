//! Tells secrets from placeholders, names and words by how a value looks.

use super::MASK;

/// The fewest characters from which a value can be told to be generated.
const MIN_GENERATED: usize = 16;

/// Whether the value is a placeholder, as used in code, templates and manuals.
pub(super) fn is_placeholder(value: &str) -> bool {
    const WORDS: [&str; 7] = ["password", "pass", "string", "none", "null", "true", "false"];
    let is_variable = value.strip_prefix('$').is_some_and(|name| {
        let is_letter = |byte: u8| byte.is_ascii_alphabetic() || byte == b'_';
        let is_constant =
            name.contains('_') && name.bytes().all(|byte| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b'_'));
        name.starts_with(['{', '(']) || name.bytes().all(is_letter) || is_constant
    });
    // As after `input("Password: "`, where the quote closes a string.
    let is_more_code = value.starts_with([')', ']', '}']) || value.starts_with(", ");
    is_variable
        || is_more_code
        || value.starts_with(['{', '<'])
        || ["%s", "%(", "./", "~/", "/home/", "/Users/", "/run/", "/etc/", "/tmp/", MASK]
            .iter()
            .any(|start| value.starts_with(start))
        || value.chars().all(|character| "*xX.…".contains(character))
        || WORDS.iter().any(|word| word.eq_ignore_ascii_case(value))
}

/// Whether the value mixes letters with digits, changes case more often than a name does, or is generated.
pub(super) fn is_mixed(value: &str) -> bool {
    let bytes = value.as_bytes();
    let changes = |pair: &&[u8]| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase();
    bytes.len() >= 8
        && bytes.iter().any(u8::is_ascii_alphabetic)
        && (bytes.iter().any(u8::is_ascii_digit)
            || bytes.windows(2).filter(changes).count() * 6 > bytes.len()
            || is_generated(value))
}

/// Whether a word in a sentence looks like a password, such as `hunter22` or `Tr0ub4dor&3`, and not like `SHA-256`,
/// `required`, a path or code.
pub(super) fn is_unlike_a_word(word: &str) -> bool {
    const TERMS: [&str; 7] = ["argon2", "base64", "oauth2", "pbkdf2", "sha256", "sha512", "utf8"];
    let has_symbol = word.trim_matches(['*', '!']).contains(['!', '#', '$', '%', '&', '*', '+', '@', '^']);
    let has_digit = word.contains(|it: char| it.is_ascii_digit());
    word.len() >= 7
        && word.contains(|it: char| it.is_ascii_alphabetic())
        && word.bytes().all(|byte| byte.is_ascii_graphic() && !b"/.:=()[]{}<>|".contains(&byte))
        && !TERMS.iter().any(|term| word.to_lowercase().starts_with(term))
        && (has_symbol || has_digit && !word.contains(['-', '_']) || is_random(word))
}

/// Whether the value looks like a generated key, in any common alphabet.
pub(super) fn is_generated(value: &str) -> bool {
    value.len() >= MIN_GENERATED
        && value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=_-.%~".contains(&byte))
        && value.contains(|it: char| it.is_ascii_alphabetic())
        && (is_random(value) || value.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

/// Whether the text is more likely to be random characters than a name made of English words. It is if a model of
/// such names needs more bits to encode it than random base64 takes.
pub(super) fn is_random(text: &str) -> bool {
    /// Bits for each letter from `a` to `z`, by its frequency in English.
    const LETTER: [u8; 26] = [4, 6, 5, 5, 3, 6, 6, 5, 4, 9, 7, 4, 5, 4, 4, 5, 9, 4, 4, 3, 5, 7, 6, 8, 6, 9];
    /// Bits for the class of a character (lower case, upper case, digit, other), by the class of the one before.
    const CLASS: [[u8; 4]; 4] = [[0, 4, 7, 4], [1, 1, 6, 4], [5, 4, 2, 2], [1, 2, 3, 4]];
    const BASE64: usize = 6;

    let (mut previous, mut bits) = (3, 0);
    for byte in text.bytes() {
        let (class, within_class) = match byte {
            b'a'..=b'z' => (0, LETTER[usize::from(byte - b'a')]),
            b'A'..=b'Z' => (1, LETTER[usize::from(byte - b'A')]),
            b'0'..=b'9' => (2, 3),
            _ => (3, 2),
        };
        bits += usize::from(CLASS[previous][class] + within_class);
        previous = class;
    }
    bits > text.len() * BASE64
}

/// Whether the value looks like an identifier, such as `String`, `self.password` or `oauth2_token`, but not `hunter2`.
pub(super) fn is_identifier(value: &str) -> bool {
    let digits = value.bytes().filter(u8::is_ascii_digit).count();
    let value = value.trim_end_matches(['?', '!']);
    value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.:?*".contains(&byte))
        && (digits == 0 && value.len() < 32 || digits <= 2 && value.contains(['.', '_']))
        && !is_generated(value)
}
