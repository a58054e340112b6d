//! Rules out a line of JSON without decoding it.
//!
//! Every match holds one of a few runs of characters. In JSON, at any depth of nesting, such a run
//! is either spelled as it is or has an escape for one of its characters: a line with neither has
//! no match.

use std::collections::BTreeSet;

use regex::bytes::Regex;
use regex_syntax::hir::{Class, Hir, HirKind};

/// Enough for a letter in either case, with its odd Unicode twins.
const WIDEST_CLASS: usize = 4;

/// A longer run rules out no more, and is slower to compile.
const LONGEST_RUN: usize = 24;

/// What an escape is spelled with. An escape for one of these can hide another, one level down.
const IN_ESCAPES: &str = r"\u0123456789abcdefABCDEF";

/// The characters that may stand at each place.
type Run = Vec<Vec<char>>;

#[derive(Clone)]
pub(super) struct Prefilter {
    runs: Regex,
    escapes: Regex,
}

impl Prefilter {
    /// `None` if the pattern has no run that every match holds.
    pub fn new(parsed: &Hir) -> Option<Self> {
        let runs = required(parsed)?;
        let characters: BTreeSet<char> = runs.iter().flatten().flatten().copied().collect();
        let class = |choices: &Vec<char>| format!("[{}]", regex::escape(&choices.iter().collect::<String>()));
        let runs: Vec<String> = runs.iter().map(|run| run.iter().map(class).collect()).collect();
        let units: BTreeSet<String> = (characters.iter().copied().chain(IN_ESCAPES.chars()))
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

/// Runs of which every match holds at least one.
fn required(parsed: &Hir) -> Option<Vec<Run>> {
    match parsed.kind() {
        HirKind::Capture(group) => required(&group.sub),
        HirKind::Repetition(repeated) if repeated.min > 0 => required(&repeated.sub),
        HirKind::Alternation(branches) => Some(branches.iter().map(required).collect::<Option<Vec<_>>>()?.concat()),
        HirKind::Concat(parts) => best_in(parts),
        HirKind::Literal(_) | HirKind::Class(_) => best_in(std::slice::from_ref(parsed)),
        HirKind::Repetition(_) | HirKind::Empty | HirKind::Look(_) => None,
    }
}

/// Of all that a sequence requires, what is least likely to be there by chance.
fn best_in(parts: &[Hir]) -> Option<Vec<Run>> {
    // An empty place ends a run.
    let (mut places, mut options) = (Run::new(), Vec::new());
    for part in parts {
        match part.kind() {
            HirKind::Literal(literal) => {
                places.extend(String::from_utf8_lossy(&literal.0).chars().map(|only| vec![only]));
            }
            HirKind::Class(Class::Unicode(class)) => {
                let choices = class.iter().flat_map(|range| range.start()..=range.end());
                places.push(choices.take(WIDEST_CLASS + 1).collect());
            }
            HirKind::Class(Class::Bytes(_)) => places.push(Vec::new()),
            _ => {
                places.push(Vec::new());
                options.extend(required(part));
            }
        }
    }
    let ends_run =
        |choices: &Vec<char>| !(1..=WIDEST_CLASS).contains(&choices.len()) || !choices.iter().all(is_spelled_plainly);
    let runs = places.split(ends_run).filter(|run| !run.is_empty());
    options.extend(runs.map(|run| vec![run[..run.len().min(LONGEST_RUN)].to_vec()]));
    options.into_iter().max_by_key(|runs| runs.iter().map(Vec::len).min())
}

/// Not one that JSON always escapes, nor the one that stands for bytes that were not text.
fn is_spelled_plainly(character: &char) -> bool {
    !matches!(*character, '\0'..' ' | '"' | '\\' | char::REPLACEMENT_CHARACTER)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn prefilter(pattern: &str) -> Option<Prefilter> {
        Prefilter::new(&regex_syntax::parse(pattern).unwrap())
    }

    /// JSON as any writer might spell it.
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
