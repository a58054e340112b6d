//! Names that suggest a secret, and what each kind of name asks of its value.

use std::fmt;
use std::sync::LazyLock;

use regex::bytes::{Captures, Regex};

use super::scan::{Candidate, compile};
use super::values::{is_generated, is_identifier, is_mixed, is_placeholder, is_unlike_a_word};

/// Name endings of variables, fields and flags whose values a person chose.
pub(super) const PASSWORD: &str = r"(?i: passw(?:or)?d | passphrase | passcode | [_;]pwd | _pass | _pw | (?:\b|_)psk )";

/// Name endings of variables, fields and flags whose values are generated.
pub(super) const KEY: &str = r"(?: (?i:
    (?: api | access | account | admin | app | auth | client | consumer | encryption | hmac | license | master | private
      | secret | shared | signing | subscription ) [\ _-]?key
    | secret | key_base | token | credentials? | _auth | authorization | key-data | [?&](?:key|sig) | -signature )
    | \b (?: pass | pwd | pw ) )";

/// Name endings that usually belong to something harmless, such as a cache key.
const AMBIGUOUS: &str = r"(?: _KEY | -Key | _SALT | _PAT | \b auth | [?&]code | (?: PHP | J ) SESS(?:ION)?ID )";

/// The pattern of any such name, with the groups that [`Name::in_match`] reads.
pub(super) const NAME: AnyName = AnyName;

/// An assigned value of at least this length is treated as data, never as code.
const MIN_DATA_LENGTH: usize = 200;

pub(super) struct AnyName;

impl fmt::Display for AnyName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "(?: (?<password> {PASSWORD} ) | {KEY} | (?<ambiguous> {AMBIGUOUS} ) )")
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Name {
    Password,
    Key,
    Ambiguous,
}

impl Name {
    /// The kind of a field's name, or `None` if it suggests no secret.
    pub fn of(field: &str) -> Option<Self> {
        static ENDINGS: LazyLock<Regex> = LazyLock::new(|| compile(&format!(r"{NAME}\z")));
        ENDINGS.captures(field.as_bytes()).as_ref().map(Self::in_match)
    }

    pub fn in_match(groups: &Captures) -> Self {
        match (groups.name("password"), groups.name("ambiguous")) {
            (Some(_), _) => Self::Password,
            (_, Some(_)) => Self::Ambiguous,
            _ => Self::Key,
        }
    }

    /// Whether a literal that is certainly the value of this name is a secret.
    pub fn is_secret(self, value: &str) -> bool {
        !is_placeholder(value)
            && match self {
                Self::Password => value.len() >= 4,
                Self::Key => is_mixed(value) && !value.contains(char::is_whitespace),
                Self::Ambiguous => {
                    !value.contains(char::is_whitespace) && value.split(['_', '-', '.', ':']).any(is_generated)
                }
            }
    }

    /// Whether a word that only stands near this name is a secret.
    pub fn is_evidently_secret(self, word: &str) -> bool {
        !is_placeholder(word)
            && match self {
                Self::Password => is_unlike_a_word(word),
                Self::Key | Self::Ambiguous => is_generated(word),
            }
    }
}

/// Whether the right side of an assignment is a secret, and not code.
pub(super) fn is_assigned_secret(assignment: &Candidate) -> bool {
    let (name, value, is_variable) = (assignment.name(), assignment.value(), is_variable(assignment.prefix()));
    let is_chosen = is_variable && value.len() >= 8 && !value.starts_with('/') && value.parse::<u64>().is_err();
    let is_secret = if name == Name::Key && is_chosen { Name::Password } else { name }.is_secret(value);
    if assignment.is_quoted() {
        return is_secret;
    }
    let is_data = is_variable || name == Name::Password && is_setting(assignment);
    let is_code = assignment.after().starts_with(['(', '[', '<']) || !is_data && is_identifier(value);
    value.len() >= MIN_DATA_LENGTH || is_secret && !is_code
}

/// Whether an assignment that ends its line gives an environment variable a secret, and is not part of a URL.
pub(super) fn is_line_of_env_file(assignment: &Candidate) -> bool {
    let before =
        assignment.before().trim_end_matches(|it: char| it.is_ascii_uppercase() || it.is_ascii_digit() || it == '_');
    is_variable(assignment.prefix())
        && (before.is_empty() || before.ends_with(char::is_whitespace) || before.ends_with("\\n"))
        // A parenthesis that never closes is a symbol like any other.
        && assignment.name().is_evidently_secret(&assignment.value().replace('(', "&"))
}

/// Whether this looks like an assignment to an environment variable: capitals, no spaces, then `=`.
fn is_variable(name: &str) -> bool {
    name.trim_end_matches(['\\', '"', '\'']).ends_with('=') && !name.contains(|it: char| it.is_lowercase() || it == ' ')
}

/// Whether an unquoted word is a value and not code: in a flag, a query, a connection string, a properties file
/// or YAML.
fn is_setting(assignment: &Candidate) -> bool {
    let (prefix, value) = (assignment.prefix(), assignment.value());
    let is_type = || {
        let (value, types) = (value.to_lowercase(), ["str", "bytes", "text", "password", "required"]);
        types.iter().any(|word| value.contains(word) && value.len() <= word.len() + 6)
    };
    let before = assignment.before();
    let is_property = prefix.ends_with('=') && before.ends_with(['.', '=']);
    prefix.ends_with('=') && (prefix.starts_with(';') || before.ends_with(['-', '?', '&', ';']))
        || (is_property || prefix.ends_with(": "))
            && assignment.ends_line()
            && !value.contains(['.', '_', ':'])
            && !is_type()
}
