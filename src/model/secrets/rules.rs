//! The patterns that find secrets by their issuer's prefix or by their surroundings.
//!
//! A pattern is written as a lead and a rest. Its last group that took part in a match is the candidate secret.
//! An alternative that can scan to the end of a line needs a rule of its own: if a later alternative matched
//! instead, every match would repeat that scan.

use std::ops::Range;

use super::names::{KEY, NAME, Name, PASSWORD, is_assigned_secret, is_line_of_env_file};
use super::partial::{halves_around_cut, private_key};
use super::scan::{Candidate, Rule};
use super::values::{is_generated, is_mixed, is_placeholder};

/// Tokens with a known issuer's prefix. The minimum lengths are well below the real ones, so that a token
/// still matches when a title or a tool has cut it short. `LS0t…` is the first line of a private key in base64.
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
    | dckr_(?:pat|oat)_[\w-]{12,} | AT[AC]TT3x[\w=-]{16,} | gl(?:sa|c)_[\w+/=]{24,} | key-[0-9a-f]{32}\b
    | PMAK-[0-9a-f-]{24,} | [MNO][A-Za-z0-9]{23,25}\.[\w-]{6}\.[\w-]{27,} | [\w~.-]{3}[78]Q~[\w~.-]{30,} | 1//0[\w-]{32,}
    | LS0tLS1CRUdJTiB(?:QUklW|SU0Eg|FQyBQ|PUEVO)[\w+/=]+
    | eyJ[\w-]{8,}\.eyJ[\w-]*(?:\.[\w-]+)?";

/// The start of a string in quotes, which may be escaped.
const QUOTED: &str = r#"(?: \\*" ([^\s"\\][^\n"\\]*) | ' ([^\s'"\\][^\n'"\\]*) )"#;

/// The length from which anything after a prefix such as `$2y$` is taken for a hash.
const MIN_PASSWORD_HASH: usize = 48;

/// Commands, and the flag after which each takes a password.
const CLIENTS: [(&str, &str); 7] = [
    (r"(?: docker | podman | registry | az | oc | cf ) \ login | sshpass | mongo[a-z]*", r"-p [\ =]?"),
    (r"mysql[a-z]* | mariadb[a-z-]*", "-p"),
    (r"redis-cli | valkey-cli", r"-a \ "),
    (r"ldap[a-z]+ | add-generic-password", r"-w \ "),
    (r"sqlcmd | bcp | mosquitto_[ps]ub | (?:un)?zip | ipmitool", r"-P \ "),
    (r"ssh-keygen", r"-[NP] \ "),
    (r"curl", r#"(?: -[uU] | --(?:proxy-)?user ) [\ =] ["']? [\w.@-]+ :"#),
];

pub(super) fn all() -> Vec<Rule> {
    [formats(), addresses(), named_values(), files(), commands()].into_iter().flatten().collect()
}

fn is_filled_in(candidate: &Candidate) -> bool {
    !is_placeholder(candidate.value())
}

fn is_token(candidate: &Candidate) -> bool {
    is_filled_in(candidate) && is_mixed(candidate.value())
}

/// Secrets whose own format identifies them.
fn formats() -> Vec<Rule> {
    vec![
        // A token can directly follow a letter in escaped JSON, in a URL and in coloured output.
        Rule::value("", format!(r"(?: \b | _ | %[0-9A-F]{{2}} | \\[nrt] | \[[0-9;]*m ) ({ISSUED})"), |_| true),
        Rule::value(r"\$ (?: 2[abxy] | [156y] | apr1 | argon2id? ) \$", r"([\w./$=,+]{20,})", |it| {
            it.value().len() >= MIN_PASSWORD_HASH || is_token(it)
        }),
        Rule::value("Private-Lines:", r"\ [0-9]+ \r?\n ([\w+/=\r\n]+?) \r?\n Private-MAC", |_| true),
        Rule::around(
            r"BEGIN\ [A-Z0-9\ ]* PRIVATE\ KEY (?:\ BLOCK)? ----- | -----END\ [A-Z0-9\ ]* PRIVATE\ KEY",
            "",
            private_key,
        ),
        Rule::around(r"\n\[…", r"\ [0-9]+\ bytes\ …\]\n", halves_around_cut),
    ]
}

/// Secrets in URLs, connection strings and HTTP headers.
fn addresses() -> Vec<Rule> {
    vec![
        Rule::value(
            "://",
            r#"  [^\s/:"'\\]* : ([^\s/"'\\?\#]+) @
               | [\w.-]* : ([0-9]* [A-Za-z] [^\s:@"'\\]*) @
               | [\w.-]* : ([A-Za-z][\w%!*+-]{4,}) (?: … | \z )"#,
            is_filled_in,
        ),
        // Some hosts take a token as the user's name.
        Rule::value("://", r#"([\w-]{20,}) (?: : [^\s/"'\\?\#]* )? @"#, is_token),
        Rule::value("", r#": ([^\s:"'\\]+) @ (?:tcp|unix) \("#, is_filled_in),
        Rule::value(r"jdbc:oracle:\w+: | sqlplus\ (?:-\w+\ )?", r#"\w+ / ([^\s@:"'\\]+) @"#, is_filled_in),
        Rule::value(r"hooks\.slack\.com/services | discord(?:app)?\.com/api/webhooks", r"/ ([\w/-]{16,})", |_| true),
        Rule::value(
            r#"(?i: \bbearer | authorization [\\"']* [:=] [\ \\"']* (?:basic|token|bot|apikey) )"#,
            r"\ + ([\w.~+/=-]{8,})",
            is_token,
        ),
        Rule::around(
            r#"(?i:cookie) [\\"']* \ ? [:=] | \ --cookie | \ -b"#,
            r#"\ [\\"']* [\w.-]+ = [^\n"'\\]+"#,
            |text, _, header| {
                cookie_values(&text[header.clone()]).map(|it| header.start + it.start..header.start + it.end).collect()
            },
        ),
    ]
}

/// The values that look generated in a list such as `theme=dark; sessionid=…`.
pub(super) fn cookie_values(cookies: &str) -> impl Iterator<Item = Range<usize>> {
    let mut next = 0;
    cookies.split([';', ' ']).filter_map(move |cookie| {
        let end = next + cookie.len();
        next = end + 1;
        let (_, value) = cookie.split_once('=')?;
        (!is_placeholder(value) && is_generated(value)).then(|| end - value.len()..end)
    })
}

/// Values that follow a name such as `password`, in settings, code and prose.
fn named_values() -> Vec<Rule> {
    let bare = r#"([^\s"'`\\,;&<>(){}\[\]=:][^\s"'`\\,;&<>(){}\[\]]*)"#;
    let value = format!(r#"{QUOTED} | ` ([^\s"`\\]+) ` | {bare}"#);
    let name_then = |rest: &str| format!("{NAME} (?: {rest} )");
    let is_secret = |it: &Candidate| it.name().is_secret(it.value());
    let is_evident = |it: &Candidate| it.name().is_evidently_secret(it.value());
    vec![
        Rule::value(
            name_then(r#"[\\"'`]* (?: \] | \*\* )? [\ \t]* (?: => | [:?]= | :\*\*\x20 | [:=] ) [\ \t]*"#),
            &value,
            is_assigned_secret,
        ),
        // A line of a `.env` file, whose value may contain the punctuation that ends one in code.
        // The value stops at `=`, so that a run of assignments is scanned only once.
        Rule::value(name_then("="), r#"([^\s"'`\\=]* [^\s"'`\\=,;(]) (?: [\r\n] | \\[rn] | \z )"#, is_line_of_env_file),
        // A declaration with a type, and a YAML block.
        Rule::value(name_then(r"(?: :\ ? [&\w\[\]]+ | \ string ) \ =\x20"), QUOTED, is_secret),
        Rule::value(name_then(r":\ [>|]"), format!(r"[+-]? \r?\n \ + {bare} (?: \r?\n | \z )"), is_secret),
        // An XML element, and a name and a value in fields of their own.
        Rule::value(name_then(r#"(?:\\*")? >"#), r"([^\s<>]+) </", is_secret),
        Rule::value(
            name_then(r#"[\\"']* [\s,{]+ [\\"']* (?i: value | default ) [\\"']* \ * [:=] \ *"#),
            &value,
            |it| it.name().is_secret(it.value()) && (it.is_quoted() || it.ends_line()),
        ),
        // Arguments, as in `setenv("DB_PASSWORD", "…")` and `setPassword("…")`, and fallbacks.
        Rule::value(name_then(r#"[\\"']+ ,"#), format!(r#"\s* {QUOTED} [\\"']+ \ ? [,)]"#), is_evident),
        Rule::value(name_then(r#"\( | [\\"'\])]* \ (?: \|\| | \?\? | or ) \x20"#), QUOTED, is_evident),
        Rule::value(
            r"(?i: auth | login | credentials? ) \ ?=?\ ? \(",
            format!(r#"[\w\\"'@.-]+ ,\ ? {QUOTED} [\\"']+ \)"#),
            |it| Name::Password.is_evidently_secret(it.value()),
        ),
        // A sentence, and a row of a table.
        Rule::value(
            NAME.to_string(),
            r#"(?: \ (?:for|of|on|to) (?:\ [\w.@-]+){1,3}? )? (?: \ (?:is|was|to) :? | : | \**\ +\| )? \ +
               ["'`]? ([^\s"'`\\]* [^\s"'`\\.,;:)])"#,
            is_evident,
        ),
        Rule::value(
            r"(?i: mnemonic | (?:seed|recovery) [\ _-]? phrase )",
            r#"[\\"']* \ ? [:=] [\s\\"']* ( (?: [a-z]{3,8} \x20 ){11,} [a-z]+ )"#,
            |_| true,
        ),
    ]
}

/// Formats that give a password by its position or after a keyword.
fn files() -> Vec<Rule> {
    let word = word();
    vec![
        // .netrc
        Rule::value(
            r"\b machine \s",
            format!(r"\s* (?: \S+ \s+ login \s+ \S+ | [\w-]+\.[\w.-]+ ) \s+ password [\ \t]+ {word}"),
            is_filled_in,
        ),
        // .pgpass
        Rule::value(
            r": (?: [0-9]?[56][0-9]{3} | \* ) :",
            r#"(?: [A-Za-z*][\w.@-]* : ){2} ([^\s:"'\\]+) (?: [\r\n"'] | \z )"#,
            is_filled_in,
        ),
        // Redis, a Dockerfile and SQL.
        Rule::value(r"(?: (?m:^) | -- ) (?: requirepass | masterauth )", format!(r"\ + {word}"), is_filled_in),
        Rule::value(r"\b ENV \x20", format!(r"\w* {PASSWORD} \ + {word}"), is_filled_in),
        Rule::value(
            r"(?: \b PASSWORD | (?i: (?:with|login|encrypted) \ password | identified (?:\ with\ \w+)? \ by ) ) \x20",
            QUOTED,
            is_filled_in,
        ),
    ]
}

/// Secrets among the arguments of a command.
fn commands() -> Vec<Rule> {
    let (word, arguments) = (word(), r"(?: [^\n|;&] | \\\n )*?");
    let of_clients = CLIENTS.map(|(command, flag)| {
        Rule::value(format!(r"\b (?:{command}) \x20"), format!(r"(?: {arguments} \x20 )?? {flag} {word}"), |it| {
            // `-p 5432:5432` publishes a container's port.
            is_filled_in(it) && it.value().split_once(':').is_none_or(|(port, _)| port.parse::<u16>().is_err())
        })
    });
    let mut rules = vec![
        Rule::value(format!(r"--[a-z-]* (?: {PASSWORD} | {KEY} ) \x20"), &word, is_token),
        Rule::value(r#"\ - (?: pass[a-z]* \ ["']? pass: | [a-z]* (?:store|key) pass \x20 )"#, &word, is_filled_in),
        Rule::value(format!(r"{NAME} \ (?: -b | --body | --value ) [\ =]"), &word, |it| {
            it.name().is_secret(it.value())
        }),
        Rule::value(r"ConvertTo-SecureString \ (?:-String\ )?", QUOTED, is_filled_in),
        Rule::value(
            r#"\b (?: echo (?:\ -n)? | printf (?:\ ["']?%s["']?)? ) \x20"#,
            format!(
                r#"["']? ([^\s"'`\\|]+) ["']? \ ? \| \ ?
                   (?: sudo\ -k?S | (?:sudo\ )? chpasswd | gh\ secret\ set | {arguments} --(?: password-stdin | with-token ) )"#
            ),
            is_filled_in,
        ),
    ];
    rules.extend(of_clients);
    rules
}

/// One argument of a command.
fn word() -> String {
    format!(r#"(?: {QUOTED} | ([^\s"'`\\-][^\s"'`\\]*) )"#)
}
