//! Turns a secret as a person gives it into the rules that find it in transcripts.

use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};

use crate::model::{Salt, ScrubRule, Scrubber};
use crate::store::Store;

/// A shorter text is likely to occur by chance.
const MIN_CHARACTERS: usize = 6;
/// Enough for a private key.
pub(crate) const MAX_SECRET_BYTES: usize = 16 << 10;

/// A secret to scrub. Each of its lines is found alone, since tools print files with line numbers.
pub(crate) struct Secret(Vec<String>);

impl Secret {
    /// No error quotes the text.
    pub fn parse(typed: &str) -> Result<Self> {
        ensure!(
            typed.len() <= MAX_SECRET_BYTES,
            "the secret is longer than the limit of 16 KiB; give only the secret itself"
        );
        let lines = typed.trim_start_matches('\u{feff}').lines().map(str::trim);
        // Every key has the same `-----BEGIN` line.
        let lines = lines.filter(|line| line.chars().count() >= MIN_CHARACTERS && !line.starts_with("-----"));
        let lines: Vec<String> = lines.map(str::to_owned).collect();
        ensure!(!lines.is_empty(), "give a secret of at least {MIN_CHARACTERS} characters on standard input");
        let is_json = lines.iter().any(|line| line.contains("\":") || line.contains("\","));
        ensure!(!is_json, "this looks like JSON, whose syntax cannot be scrubbed; give only the secret value");
        Ok(Self(lines))
    }

    /// Those of `files` that have the secret. A file that cannot be read is left out.
    pub fn found_in(&self, files: Vec<PathBuf>, salt: Salt) -> impl Iterator<Item = PathBuf> {
        let spellings: BTreeSet<_> = self.0.iter().flat_map(|line| spellings(line)).collect();
        let scrubber =
            Scrubber::new(spellings.iter().map(|spelling| ScrubRule::new(spelling.as_bytes(), salt)).collect());
        files.into_iter().filter(|path| path.is_file()).filter(move |path| {
            let Ok(mut file) = File::open(path).map(|file| scrubber.reader(file)) else { return false };
            io::copy(&mut file, &mut io::sink()).is_ok() && file.count > 0
        })
    }

    /// The rules that `store` lacks for this secret. Fails if scrubbing it would make sessions unreadable.
    pub fn rules(&self, store: &Store, progress: &mut dyn FnMut(u64)) -> Result<Scrubber> {
        let (salt, known) = (store.new_salt()?, store.scrubber()?);
        let rules_for = |spellings: &mut dyn Iterator<Item = String>| {
            // Earlier rules are applied first, so a new one must match what they leave.
            let spellings = spellings.map(|spelling| known.text(&spelling).unwrap_or(spelling));
            let mut rules: Vec<_> = (spellings.filter(|spelling| !is_overwritten(spelling)))
                .map(|spelling| ScrubRule::new(spelling.as_bytes(), salt))
                .collect();
            rules.sort_by_key(|rule| (std::cmp::Reverse(rule.length), rule.hash));
            rules.dedup();
            Scrubber::new(rules)
        };
        let scrubber = rules_for(&mut self.0.iter().flat_map(|line| spellings(line)));
        if store.has_secret_in_names(&scrubber)? {
            bail!(
                "this text is part of a session's id or folder, which cannot be scrubbed; `wakelog forget` removes such a session"
            );
        }
        let words = self.0.iter().filter(|line| line.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'_'));
        let as_syntax = |word| [format!("\"{word}\":"), format!("\"type\":\"{word}\""), format!("\"role\":\"{word}\"")];
        let syntax = rules_for(&mut words.flat_map(as_syntax));
        if !syntax.rules().is_empty() && store.find_secrets(&syntax, progress)?.count > 0 {
            bail!("this word is part of the transcripts' own format, so scrubbing it would make them unreadable");
        }
        Ok(scrubber)
    }
}

/// Whether nothing but what scrubbing leaves is there.
fn is_overwritten(spelling: &str) -> bool {
    let left = spelling.replace(r"\u002a", "").replace(['*', '"', '\\'], "");
    spelling.bytes().all(|byte| byte == b'9') || spelling.contains('*') && left.len() < MIN_CHARACTERS / 2
}

/// The text as it is, in a JSON string, and in JSON that is itself in a JSON string, as various encoders write it.
fn spellings(text: &str) -> Vec<String> {
    let escaped = |text: &str| {
        let quoted = serde_json::Value::from(text).to_string();
        quoted[1..quoted.len() - 1].to_owned()
    };
    let with_codes = |text: &str, needs_code: fn(char) -> bool| -> String {
        let code = |unit: &mut u16| format!("\\u{unit:04x}");
        let spell = |c: char| {
            if needs_code(c) { c.encode_utf16(&mut [0; 2]).iter_mut().map(code).collect() } else { c.to_string() }
        };
        text.chars().map(spell).collect()
    };
    let plain = escaped(text);
    // Python escapes all but ASCII, Go escapes what HTML would read, and PHP escapes slashes.
    let once = [
        with_codes(&plain, |c| !c.is_ascii()),
        with_codes(&plain, |c| "<>&".contains(c)),
        plain.replace('/', "\\/"),
        plain,
    ];
    let twice = once.clone().map(|spelling| escaped(&spelling));
    [text.to_owned()].into_iter().chain(once).chain(twice).collect()
}
