//! Code and prose that compress and index like the real thing: a word chain over this project's own.

use std::collections::HashMap;
use std::path::Path;
use std::sync::LazyLock;

use fastrand::Rng;

pub static CODE: LazyLock<Chain> = LazyLock::new(|| Chain::of("src"));
pub static PROSE: LazyLock<Chain> = LazyLock::new(|| Chain::of("docs"));

pub struct Chain {
    /// Each with the white space that follows it.
    words: Vec<String>,
    /// For each word, the places where the same word stands, as an index into `places`.
    same: Vec<usize>,
    places: Vec<Vec<usize>>,
}

impl Chain {
    fn of(folder: &str) -> Self {
        let text = read_all(&Path::new(env!("CARGO_MANIFEST_DIR")).join(folder));
        let characters: Vec<char> = text.chars().collect();
        let words = characters.chunk_by(|last, next| next.is_whitespace() || !last.is_whitespace());
        let words: Vec<String> = words.map(String::from_iter).collect();
        let (mut numbers, mut places) = (HashMap::new(), Vec::new());
        let number_of = |(place, word)| {
            let number = *numbers.entry(word).or_insert(places.len());
            places.resize(places.len().max(number + 1), Vec::new());
            places[number].push(place);
            number
        };
        let same = words.iter().enumerate().map(number_of).collect();
        Self { words, same, places }
    }

    /// Its length is spread log-normally around `median` bytes.
    pub fn sample(&self, random: &mut Rng, median: f64) -> String {
        let length = (median * spread(random, 1.1)).min(60_000.0) as usize;
        let (mut text, mut place) = (String::new(), random.usize(..self.words.len()));
        while text.len() <= length {
            text.push_str(&self.words[place]);
            if random.u8(..6) == 0 {
                let places = &self.places[self.same[place]];
                place = places[random.usize(..places.len())];
            }
            place = (place + 1) % self.words.len();
        }
        text
    }
}

/// A log-normal factor whose median is 1.
pub fn spread(random: &mut Rng, sigma: f64) -> f64 {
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
