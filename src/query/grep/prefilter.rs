//! Rules out a line of JSON without decoding it.
//!
//! Every match contains one of a few runs of characters. In JSON, at any depth of nesting, such a run either
//! appears literally or has an escape for one of its characters. A line with neither cannot match.

use std::collections::BTreeSet;

use regex::bytes::Regex;
use regex_syntax::hir::{Class, Hir, HirKind};

/// The most characters allowed at one place in a run: enough for a letter's Unicode case variants.
const MAX_CLASS_SIZE: usize = 4;

/// A longer run rules out no more, and is slower to compile.
const MAX_RUN_LENGTH: usize = 24;

/// The characters of a `\u` escape. In nested JSON, escaping one of these can hide an inner escape.
const ESCAPE_CHARACTERS: &str = r"\u0123456789abcdefABCDEF";

/// The characters allowed at each place.
type Run = Vec<Vec<char>>;

#[derive(Clone)]
pub(super) struct Prefilter {
    runs: Regex,
    escapes: Regex,
}

impl Prefilter {
    /// `None` if the pattern has no run that every match contains.
    pub fn new(parsed: &Hir) -> Option<Self> {
        let runs = required(parsed)?;
        let characters: BTreeSet<char> = runs.iter().flatten().flatten().copied().collect();
        let class = |choices: &Vec<char>| format!("[{}]", regex::escape(&choices.iter().collect::<String>()));
        let runs: Vec<String> = runs.iter().map(|run| run.iter().map(class).collect()).collect();
        let units: BTreeSet<String> = (characters.iter().copied().chain(ESCAPE_CHARACTERS.chars()))
            .map(|character| format!("{:04x}", character.encode_utf16(&mut [0; 2])[0]))
            .collect();
        let slash = if characters.contains(&'/') { r"|\\/" } else { "" };
        let escapes = format!(r"\\u(?i-u:{}){slash}", Vec::from_iter(units).join("|"));
        Some(Self { runs: Regex::new(&runs.join("|")).ok()?, escapes: Regex::new(&escapes).ok()? })
    }

    pub fn passes(&self, encoded: &[u8]) -> bool {
        self.runs.is_match(encoded) || self.escapes.is_match(encoded)
    }
}

/// Runs of which every match contains at least one.
fn required(parsed: &Hir) -> Option<Vec<Run>> {
    match parsed.kind() {
        HirKind::Capture(group) => required(&group.sub),
        HirKind::Repetition(repeated) if repeated.min > 0 => required(&repeated.sub),
        HirKind::Alternation(branches) => Some(branches.iter().map(required).collect::<Option<Vec<_>>>()?.concat()),
        HirKind::Concat(parts) => most_selective(parts),
        HirKind::Literal(_) | HirKind::Class(_) => most_selective(std::slice::from_ref(parsed)),
        HirKind::Repetition(_) | HirKind::Empty | HirKind::Look(_) => None,
    }
}

/// Of the sets of runs that a sequence requires, the one least likely to occur by chance.
fn most_selective(parts: &[Hir]) -> Option<Vec<Run>> {
    // An empty place ends a run.
    let (mut places, mut options) = (Run::new(), Vec::new());
    for part in parts {
        match part.kind() {
            HirKind::Literal(literal) => {
                places.extend(String::from_utf8_lossy(&literal.0).chars().map(|only| vec![only]));
            }
            HirKind::Class(Class::Unicode(class)) => {
                let choices = class.iter().flat_map(|range| range.start()..=range.end());
                places.push(choices.take(MAX_CLASS_SIZE + 1).collect());
            }
            HirKind::Class(Class::Bytes(_)) => places.push(Vec::new()),
            _ => {
                places.push(Vec::new());
                options.extend(required(part));
            }
        }
    }
    let ends_run = |choices: &Vec<char>| {
        !(1..=MAX_CLASS_SIZE).contains(&choices.len()) || !choices.iter().all(can_appear_unescaped)
    };
    let runs = places.split(ends_run).filter(|run| !run.is_empty());
    options.extend(runs.map(|run| vec![run[..run.len().min(MAX_RUN_LENGTH)].to_vec()]));
    options.into_iter().max_by_key(|runs| runs.iter().map(Vec::len).min())
}

/// False for characters that JSON always escapes, and for U+FFFD, which replaces invalid UTF-8.
fn can_appear_unescaped(character: &char) -> bool {
    !matches!(*character, '\0'..' ' | '"' | '\\' | char::REPLACEMENT_CHARACTER)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn prefilter(pattern: &str) -> Option<Prefilter> {
        Prefilter::new(&regex_syntax::parse(pattern).unwrap())
    }

    /// Encodes text as JSON with randomly chosen escapes.
    fn encode(text: &str, random: &mut fastrand::Rng) -> String {
        let spell = |character: char| match (random.u8(..12), character) {
            (0, _) => character.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")).collect(),
            (1, _) => character.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04X}")).collect(),
            (2..6, '/') | (_, '"' | '\\') => format!("\\{character}"),
            (_, '\t') => "\\t".to_owned(),
            _ => character.to_string(),
        };
        text.chars().map(spell).collect()
    }

    #[test]
    fn a_match_passes_however_it_is_encoded() {
        let cases = [
            (r"def _?parse_\w+\(", "def parse_x("),
            ("a/b", "a/b"),
            (r#"say "hi"\t\\n"#, "say \"hi\"\t\\n"),
            ("(?i)kÉ", "\u{212a}é"),
            ("数据|🦀", "🦀"),
            ("(ab|c+)?d{2,}[-^&]", "dd^"),
        ];
        let mut random = fastrand::Rng::with_seed(6);
        for (pattern, text) in cases {
            let prefilter = prefilter(pattern).unwrap();
            for round in 0..600 {
                let encoded = (0..round % 4).fold(text.to_owned(), |text, _| encode(&text, &mut random));
                assert!(prefilter.passes(encoded.as_bytes()), "{pattern} in {encoded}");
            }
        }
    }

    #[test]
    fn other_lines_are_ruled_out_unless_nothing_is_required() {
        let line = br#"{"text":"def parse_body(\u001b[0m \u00e9\n"}"#;
        assert!(!prefilter(r"def _?parse_\w+_header\(").unwrap().passes(line));
        assert!(!prefilter("(?i)HEADER|footer").unwrap().passes(line));
        assert!(prefilter(r"header|\d+").is_none() && prefilter("(header)?").is_none());
    }
}
