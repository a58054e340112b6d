//! Patterns that find secrets. They form one regular expression, so that a text is scanned once.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::{Captures, Regex, RegexBuilder};

use super::MASK;

/// Tokens with a known issuer's prefix. The minimum lengths are well below the real ones, so that a token
/// still matches when a title or a tool has cut it short.
const ISSUED: &str = r"
      sk-(?:ant|proj|svcacct|admin|or)-[\w-]{8,} | sk-(?:[A-Za-z0-9]+[_-])?[A-Za-z0-9]{16}[\w-]*
    | [sr]k_(?:live|test)_\w{8,} | whsec_[\w+/=]{12,}
    | gh[pousr]_[A-Za-z0-9]{8,} | github_pat_\w{12,} | gl(?:pat|rt|dt|ptt)-[\w.-]{12,}
    | xox[abeprs]-[0-9][\w-]{8,} | xapp-[0-9]-[\w-]{8,}
    | (?:AKIA|ASIA)[A-Z0-9]{12,16}\b | AIza[\w-]{12,} | ya29\.[\w.-]{12,} | GOCSPX-[\w-]{8,}
    | (?:npm|hf|gsk|r8|ntn|sbp|lin_api|shpat|shpss|do[opr]_v1)_[A-Za-z0-9]{24,}
    | (?:xai|pplx)-[A-Za-z0-9]{24,} | pypi-Ag[\w-]{16,} | tskey-[a-z]+-[\w-]{12,}
    | sb_secret_[\w-]{12,} | sntry[su]_[\w+/=]{16,} | hv[sb]\.[\w-]{24,} | dapi[0-9a-f]{32}
    | SG\.[\w-]{16,}\.[\w-]+ | AGE-SECRET-KEY-1[A-Z0-9]{8,} | [0-9]{8,10}:AA[\w-]{24,}
    | eyJ[\w-]{8,}\.eyJ[\w-]*(?:\.[\w-]+)?";

/// Name endings of variables, fields and flags whose values a person chose.
const PASSWORD: &str = r"(?i: passw(?:or)?d | passphrase | [_;]pwd | _pass )";

/// Name endings of variables, fields and flags whose values are generated.
const KEY: &str = r"(?i:
    (?:api|access|account|app|auth|client|encryption|license|master|private|secret|signing)[\ _-]?key
    | secret | key_base | token | credentials? | _auth | authorization | key-data | [?&](?:key|sig) | -signature )";

/// The most bytes between two lines of a private key. Line numbers or file names may separate them.
const MAX_KEY_LINE_GAP: usize = 128;
const MIN_KEY_LINE: usize = 32;

/// An assigned value of at least this length is treated as data, never as code.
const MIN_DATA_LENGTH: usize = 200;

static RULES: LazyLock<Regex> = LazyLock::new(|| {
    // A token can directly follow a letter in escaped JSON, in a URL and in coloured output.
    compile(&format!(
        r#"(?: \b | _ | %[0-9A-F]{{2}} | \\[nrt] | \[[0-9;]*m ) (?<issued> {ISSUED} )
        | (?: hooks\.slack\.com/services | discord(?:app)?\.com/api/webhooks ) / (?<webhook> [\w/-]{{16,}} )
        | :// (?<user> [^\s/:"'\\]* ) : (?<in_url> [^\s/"'\\?\#]+ ) @
        | :// [\w.-]* : (?<unescaped> [0-9]* [A-Za-z] [^\s:@"'\\]* ) @
        | :// (?<lone_user> [\w-]{{20}} [\w-]* ) @
        | :// [\w.-]* : (?<in_cut_url> [A-Za-z][\w%!*+-]{{4,}} ) (?: … | \z )
        | (?i: \bbearer | authorization [\\"']* [:=] [\ \\"']* (?:basic|token) ) \ + (?<bearer> [\w.~+/=-]{{8,}} )
        | \ (?:-u|--user) [\ =]["']? [\w.@-]+ : (?<of_user> [^\s"'\\]+ )
        | (?: sshpass\ -p\ ? | mysql[a-z]* (?: \ -[hu]\ ?[\w.-]+ )+ \ -p ) ["']? (?<of_client> [^\s"'\\]+ )
        | {PASSWORD} > (?<element> [^\s<>]+ ) </
        | (?: (?<password> {PASSWORD} ) | {KEY} | (?<any_key> _KEY ) ) [\\"']* \]? [\ \t]* (?: => | := | :\*\*\x20 | [:=] ) [\ \t]*
          (?: \\*" (?<double> [^\s"\\][^\n"\\]* ) | ' (?<single> [^\s'"\\][^\n'"\\]* )
            | ` (?<ticked> [^\s"`\\]+ ) `
            | (?<bare> [^\s"'`\\,;&<>(){{}}\[\]=:][^\s"'`\\,;&<>(){{}}\[\]]* ) )
        | --[a-z-]* (?: {PASSWORD} | {KEY} ) \ ["']? (?<flag> [^\s"'`\\]+ )
        | (?<key_start> BEGIN\ [A-Z0-9\ ]* PRIVATE\ KEY (?:\ BLOCK)? ----- )
        | (?<key_end> -----END\ [A-Z0-9\ ]* PRIVATE\ KEY )
        | (?<cut> \n\[…\ [0-9]+\ bytes\ …\]\n )"#
    ))
});

fn compile(rules: &str) -> Regex {
    let compiled = RegexBuilder::new(rules).unicode(false).ignore_whitespace(true).build();
    compiled.expect("the rules are fixed, and tested")
}

/// The byte ranges of the secrets, in order and without overlaps.
pub(super) fn find(text: &str) -> Vec<Range<usize>> {
    let (mut secrets, mut at) = (Vec::<Range<usize>>::new(), 0);
    while let Some(found) = RULES.find_at(text.as_bytes(), at) {
        let Some(parts) = RULES.captures_at(text.as_bytes(), found.start()) else { break };
        let floor = secrets.last().map_or(0, |secret| secret.end);
        let (matched, next) = secrets_in_match(text, &parts, floor);
        at = next;
        for secret in matched.into_iter().flatten().filter(|secret| !secret.is_empty()) {
            at = at.max(secret.end);
            secrets.push(secret);
        }
    }
    secrets
}

/// The secrets that a match indicates at or after `floor`, and the offset at which to continue searching.
fn secrets_in_match(text: &str, parts: &Captures, floor: usize) -> ([Option<Range<usize>>; 2], usize) {
    let part = |names: &[&str]| names.iter().find_map(|name| Some(parts.name(name)?.range()));
    // The search continues at the start of the value, because a value that is not a secret may contain one.
    let value_if = |value: Range<usize>, is_secret: &dyn Fn(&str) -> bool| {
        ([is_secret(&text[value.clone()]).then(|| value.clone()), None], value.start)
    };
    let (whole, is_password) = (parts.get_match().range(), parts.name("password").is_some());
    let name_of = |value: &Range<usize>| &text[whole.start..value.start];
    let is_secret = |name: &str, value: &str| match parts.name("any_key") {
        // Most names that end in `_KEY` are map or cache keys, so the value must look random.
        Some(_) => value.split(['_', '-', '.', ':']).any(|it| it.len() >= 16 && is_random(it)),
        None => {
            let is_chosen = is_variable(name) && value.len() >= 8 && !value.starts_with('/');
            is_secret_literal(value, is_password || is_chosen && value.parse::<u64>().is_err())
        }
    };
    if let Some(value) = part(&["issued", "webhook"]) {
        value_if(value, &|_| true)
    } else if let Some(value) = part(&["in_url", "unescaped", "in_cut_url", "of_client", "element"]) {
        // Some hosts take a token as the user's name.
        let user = part(&["user"]).filter(|user| user.len() >= 20 && is_random(&text[user.clone()]));
        let ([password, _], next) = value_if(value, &|value| !is_placeholder(value));
        ([user, password], next)
    } else if let Some(value) = part(&["of_user"]) {
        let command = &text[text.floor_char_boundary(whole.start.saturating_sub(512))..whole.start];
        value_if(value, &|value| command.contains("curl") && !is_placeholder(value))
    } else if let Some(value) = part(&["bearer", "flag", "lone_user"]) {
        value_if(value, &|value| is_random(value) && !is_placeholder(value))
    } else if let Some(value) = part(&["double", "single", "ticked"]) {
        let name = name_of(&value);
        value_if(value, &|value| is_secret(name, value))
    } else if let Some(value) = part(&["bare"]) {
        let (name, before, after) = (name_of(&value), &text[..whole.start], &text[value.end..]);
        let is_called = after.starts_with(['(', '[', '<']);
        value_if(value, &|value| {
            let is_data = is_variable(name) || is_password && is_setting(before, name, value, after);
            let is_code = is_called || (!is_data && is_identifier(value));
            value.len() >= MIN_DATA_LENGTH || (!is_code && is_secret(name, value))
        })
    } else if part(&["key_start"]).is_some() {
        ([key_after(text, whole.end), None], whole.end)
    } else if part(&["key_end"]).is_some() {
        ([key_before(text, floor..whole.start), None], whole.end)
    } else {
        (halves_around_cut(text, floor, whole.clone()), whole.end)
    }
}

/// Whether this looks like an assignment to an environment variable: capitals, no spaces, then `=`.
fn is_variable(name: &str) -> bool {
    name.trim_end_matches(['\\', '"', '\'']).ends_with('=') && !name.contains(|it: char| it.is_lowercase() || it == ' ')
}

/// Whether an unquoted word is a value and not code: in a flag, a query, a connection string or YAML.
fn is_setting(before: &str, name: &str, value: &str, after: &str) -> bool {
    let is_type = || {
        let (value, types) = (value.to_lowercase(), ["str", "bytes", "text", "password", "required"]);
        types.iter().any(|word| value.contains(word) && value.len() <= word.len() + 6)
    };
    let ends_line = after.is_empty() || after.starts_with(['\n', '\r']);
    name.ends_with('=') && before.ends_with(['-', '?', '&', ';'])
        || name.ends_with(": ") && ends_line && !value.contains(['.', '_', ':']) && !is_type()
}

/// Whether a field of this name and value holds a secret, whatever the value looks like otherwise.
pub(super) fn is_secret_field(name: &str, value: &str) -> bool {
    static NAMES: LazyLock<[Regex; 2]> = LazyLock::new(|| [PASSWORD, KEY].map(|name| compile(&format!(r"{name}\z"))));
    let [is_password, is_key] = NAMES.each_ref().map(|names| names.is_match(name.as_bytes()));
    (is_password || is_key) && is_secret_literal(value, is_password)
}

fn is_secret_literal(value: &str, is_password: bool) -> bool {
    let is_key = || is_random(value) && !value.contains(char::is_whitespace);
    !is_placeholder(value) && if is_password { value.len() >= 4 } else { is_key() }
}

/// Whether the value is a placeholder, as used in code, templates and manuals.
fn is_placeholder(value: &str) -> bool {
    const WORDS: [&str; 7] = ["password", "pass", "string", "none", "null", "true", "false"];
    let is_variable = value.strip_prefix('$').is_some_and(|name| {
        name.starts_with(['{', '(']) || name.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'_')
    });
    // As after `input("Password: "`, where the quote closes a string.
    let is_more_code = value.starts_with([')', ']', '}']) || value.starts_with(", ");
    is_variable
        || is_more_code
        || value.starts_with(['{', '<'])
        || ["%s", "%(", "./", "~/", MASK].iter().any(|start| value.starts_with(start))
        || value.chars().all(|character| "*xX.…".contains(character))
        || WORDS.iter().any(|word| word.eq_ignore_ascii_case(value))
}

/// Whether the value looks random: letters mixed with digits, or more changes of case than a name has.
fn is_random(value: &str) -> bool {
    let bytes = value.as_bytes();
    let changes = |pair: &&[u8]| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase();
    bytes.len() >= 8
        && bytes.iter().any(u8::is_ascii_alphabetic)
        && (bytes.iter().any(u8::is_ascii_digit) || bytes.windows(2).filter(changes).count() * 6 > bytes.len())
}

/// Whether the value looks like an identifier, such as `String`, `self.password` or `oauth2_token`, but not `hunter2`.
fn is_identifier(value: &str) -> bool {
    let digits = value.bytes().filter(u8::is_ascii_digit).count();
    let value = value.trim_end_matches(['?', '!']);
    value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.:?*".contains(&byte))
        && (digits == 0 && value.len() < 32 || digits <= 2 && value.contains(['.', '_']))
}

fn is_base64(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || b"+/=".contains(byte)
}

/// How many of these bytes the lines of a private key span. The bytes may be in reverse order.
fn key_lines_length<'a>(bytes: impl Iterator<Item = &'a u8>) -> usize {
    let (mut length, mut run) = (0, 0);
    for (index, byte) in bytes.enumerate() {
        run = if is_base64(byte) { run + 1 } else { 0 };
        if run >= MIN_KEY_LINE {
            length = index + 1;
        } else if index > length + MAX_KEY_LINE_GAP + MIN_KEY_LINE {
            break;
        }
    }
    length
}

/// The body of a private key, whether or not its last line is there.
fn key_after(text: &str, start: usize) -> Option<Range<usize>> {
    let rest = &text[start..];
    let (body, after) = rest.split_at(rest.find("-----").unwrap_or(rest.len()));
    let length = key_lines_length(body.as_bytes().iter());
    let is_closed = after.starts_with("-----END") && body.len() <= length + MAX_KEY_LINE_GAP;
    (length > 0).then(|| start..start + if is_closed { body.len() } else { length })
}

/// The body of a private key whose first line is missing.
fn key_before(text: &str, before: Range<usize>) -> Option<Range<usize>> {
    let bytes = &text.as_bytes()[before.clone()];
    let start = bytes.len() - key_lines_length(bytes.iter().rev());
    // The letter of an escape such as `\n` belongs with its backslash.
    let escaped = usize::from(start < bytes.len() && bytes[..start].ends_with(b"\\"));
    Some(before.start + start + escaped..before.end)
}

/// The possible halves of a secret on each side of the marker that replaces a clipped result's middle.
fn halves_around_cut(text: &str, floor: usize, cut: Range<usize>) -> [Option<Range<usize>>; 2] {
    let ends_word = |character: char| !character.is_ascii_graphic() || "\"'`,;".contains(character);
    let before = text[floor..cut.start].rsplit(ends_word).next().unwrap_or_default();
    let after = text[cut.end..].split(ends_word).next().unwrap_or_default();
    let is_half = |word: &&str| is_random(word) && !word.contains(MASK);

    let in_url = before.split_once("://").and_then(|(_, rest)| rest.split_once(':'));
    let head = in_url.map(|(_, password)| password).filter(|rest| !rest.contains(['/', '@', '[']));
    let head = head.or(before.rsplit(['=', ':']).next().filter(is_half));
    let tail = after.split_once('@').map(|(password, _)| password);
    let tail = tail.filter(|rest| !rest.contains(['/', '['])).or(Some(after).filter(is_half));
    [head.map(|head| cut.start - head.len()..cut.start), tail.map(|tail| cut.end..cut.end + tail.len())]
}
