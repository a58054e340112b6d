//! Generates code and prose that compress and index realistically, with a Markov chain over this project's
//! files.

use std::collections::HashMap;
use std::path::Path;
use std::sync::LazyLock;

use fastrand::Rng;

pub static CODE: LazyLock<Chain> = LazyLock::new(|| Chain::of("src"));
pub static PROSE: LazyLock<Chain> = LazyLock::new(|| Chain::of("docs"));

pub struct Chain {
    /// The source's words, each with its trailing white space.
    words: Vec<String>,
    /// For each word, the index of its list in `occurrences`.
    word_ids: Vec<usize>,
    /// For each distinct word, its positions in `words`.
    occurrences: Vec<Vec<usize>>,
}

impl Chain {
    fn of(folder: &str) -> Self {
        let text = read_all(&Path::new(env!("CARGO_MANIFEST_DIR")).join(folder));
        let characters: Vec<char> = text.chars().collect();
        let words = characters.chunk_by(|last, next| next.is_whitespace() || !last.is_whitespace());
        let words: Vec<String> = words.map(String::from_iter).collect();
        let (mut numbers, mut occurrences) = (HashMap::new(), Vec::new());
        let number_of = |(position, word)| {
            let number = *numbers.entry(word).or_insert(occurrences.len());
            occurrences.resize(occurrences.len().max(number + 1), Vec::new());
            occurrences[number].push(position);
            number
        };
        let word_ids = words.iter().enumerate().map(number_of).collect();
        Self { words, word_ids, occurrences }
    }

    /// Generates text whose length is log-normally distributed around `median` bytes.
    pub fn sample(&self, random: &mut Rng, median: f64) -> String {
        let length = (median * log_normal(random, 1.1)).min(60_000.0) as usize;
        let (mut text, mut position) = (String::new(), random.usize(..self.words.len()));
        while text.len() <= length {
            text.push_str(&self.words[position]);
            if random.u8(..6) == 0 {
                let occurrences = &self.occurrences[self.word_ids[position]];
                position = occurrences[random.usize(..occurrences.len())];
            }
            position = (position + 1) % self.words.len();
        }
        text
    }
}

/// A log-normal factor whose median is 1.
pub fn log_normal(random: &mut Rng, sigma: f64) -> f64 {
    let normal = (0..12).map(|_| random.f64()).sum::<f64>() - 6.0;
    (sigma * normal).exp()
}

fn read_all(path: &Path) -> String {
    let Ok(entries) = path.read_dir() else {
        return std::fs::read_to_string(path).unwrap_or_default();
    };
    let mut paths: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths.iter().map(|path| read_all(path)).collect()
}
