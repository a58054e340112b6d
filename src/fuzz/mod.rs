//! The targets of the fuzzer in `fuzz/`. Each takes any bytes, and panics if a parser does or breaks a promise.

#![allow(clippy::unwrap_used, reason = "a panic is how a target fails")]

mod fixtures;
mod import;
#[cfg(test)]
mod mutation;
mod patches;
mod readers;
mod shell;

/// One group of parsers.
pub struct Target {
    /// What the fuzzer's `TARGET` calls it.
    pub name: &'static str,
    /// Inputs to start from.
    pub seeds: fn() -> Vec<Vec<u8>>,
    /// Tries one input.
    pub run: fn(&[u8]),
}

/// Every target.
pub static TARGETS: [Target; 4] = [
    Target { name: "readers", seeds: readers::seeds, run: readers::run },
    Target { name: "shell", seeds: shell::seeds, run: shell::run },
    Target { name: "patches", seeds: patches::seeds, run: patches::run },
    Target { name: "import", seeds: import::seeds, run: import::run },
];

/// An input whose first byte picks what to do with the rest.
fn seed(choice: usize, rest: impl AsRef<[u8]>) -> Vec<u8> {
    [&[u8::try_from(choice).unwrap()], rest.as_ref()].concat()
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_target_passes_on_its_seeds() {
        for target in &super::TARGETS {
            let seeds = (target.seeds)();
            assert!(!seeds.is_empty(), "{} has no seeds", target.name);
            seeds.iter().for_each(|seed| (target.run)(seed));
        }
    }
}
