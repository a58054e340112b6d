//! Applies seeded random changes to files. The archive must match a fresh import, and never lose a record.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use fastrand::Rng;
use wakelog::{Archive, Roots};

use crate::support::{Claude, Codex, Home, Views, append, write};

/// A transcript, with the bytes that are not yet written to it.
struct File {
    folder: &'static str,
    name: String,
    path: PathBuf,
    unwritten: Vec<u8>,
}

struct Simulation {
    home: Home,
    archive: Archive,
    files: Vec<File>,
    random: Rng,
}

impl Simulation {
    fn new(seed: u64) -> Self {
        let (home, mut random) = (Home::new(), Rng::with_seed(seed));
        let (mut parent, mut codex) = (Claude::new("parent"), Codex::new(1));
        let shared: String = (0..2).map(|turn| parent.turn(&format!("shared {turn} ü😀"))).collect();
        let mut fork = parent.fork("fork");
        let mut turns = |turn: &mut dyn FnMut(&str) -> String| {
            (0..5).map(|_| turn(["yes", "go on", "naïve"][random.usize(..3)])).collect::<String>()
        };
        let texts = [
            (".claude/projects", "parent.jsonl".to_owned(), shared.clone() + &turns(&mut |prompt| parent.turn(prompt))),
            (".claude/projects", "fork.jsonl".to_owned(), shared + &turns(&mut |prompt| fork.turn(prompt))),
            (
                ".codex/sessions/2026/03",
                format!("rollout-2026-03-02T09-00-00-{}.jsonl", codex.id),
                codex.header() + &turns(&mut |prompt| codex.turn(prompt)),
            ),
        ];
        let file = |(folder, name, text): (_, String, String)| File {
            path: home.join(folder).join("01").join(&name),
            folder,
            name,
            unwritten: text.into_bytes(),
        };
        Self { archive: Archive::open(home.database()).unwrap(), files: texts.map(file).into(), home, random }
    }

    fn sync(&mut self) {
        if self.random.u8(..4) == 0 {
            self.archive = Archive::open(self.home.database()).unwrap();
        }
        self.archive.sync(&Roots::in_home(self.home.path())).unwrap();
    }

    /// An append that ends at any byte, a move or a copy.
    fn change_without_loss(&mut self) {
        let file = &mut self.files[self.random.usize(..3)];
        let elsewhere = self.home.join(file.folder).join(format!("0{}", self.random.u8(1..5))).join(&file.name);
        match self.random.u8(..8) {
            action @ (0 | 1) if file.path.exists() && elsewhere != file.path => {
                write(&elsewhere, fs::read(&file.path).unwrap());
                if action == 0 {
                    fs::remove_file(std::mem::replace(&mut file.path, elsewhere)).unwrap();
                }
            }
            _ => {
                let length = self.random.usize(..1500).min(file.unwritten.len());
                append(&file.path, file.unwritten.drain(..length));
            }
        }
    }

    /// A truncation, a rewrite without some lines, or a deletion.
    fn change_with_loss(&mut self) {
        let path = &self.files[self.random.usize(..3)].path;
        let Ok(bytes) = fs::read(path) else { return };
        match self.random.u8(..3) {
            0 => write(path, &bytes[..self.random.usize(..=bytes.len())]),
            1 => write(
                path,
                bytes
                    .split_inclusive(|&byte| byte == b'\n')
                    .filter(|_| self.random.u8(..5) > 0)
                    .collect::<Vec<_>>()
                    .concat(),
            ),
            _ => fs::remove_file(path).unwrap(),
        }
    }

    /// Every record, identified by its content. No two lines of a session have the same time.
    fn records(&self) -> Vec<String> {
        self.home.rows(
            "SELECT session_id, at, text FROM all_messages UNION ALL SELECT session_id, at, call_id FROM all_tool_calls
             UNION ALL SELECT session_id, call_id, result FROM all_tool_calls WHERE result IS NOT NULL UNION ALL SELECT 'usage', at, s.agent || r.key
             FROM responses r JOIN session_rows s ON s.id = r.session WHERE NOT inherited",
        )
    }
}

pub fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("WAKELOG_TEST_SEEDS").map_or(8, |seeds| seeds.parse().unwrap())
}

#[test]
fn after_appends_moves_and_copies_the_archive_equals_one_fresh_import() {
    for seed in seeds() {
        let mut simulation = Simulation::new(seed);
        while simulation.files.iter().any(|file| !file.unwritten.is_empty()) {
            simulation.change_without_loss();
            if simulation.random.bool() {
                simulation.sync();
            }
        }
        simulation.sync();

        let fresh = Home::new();
        Archive::open(fresh.database()).unwrap().sync(&Roots::in_home(simulation.home.path())).unwrap();
        assert_eq!(simulation.home.contents(), fresh.contents(), "seed {seed}");
        assert_eq!(simulation.home.prompts().len(), 17, "seed {seed}");
        assert_eq!(simulation.home.value("SELECT count(*), sum(damaged) FROM originals"), "3|0", "seed {seed}");
    }
}

#[test]
fn no_change_to_the_files_loses_or_duplicates_a_record() {
    for seed in seeds() {
        let (mut simulation, mut ever_stored) = (Simulation::new(seed), BTreeSet::new());
        while simulation.files.iter().any(|file| !file.unwritten.is_empty()) {
            if simulation.random.u8(..5) == 0 {
                simulation.change_with_loss();
            } else {
                simulation.change_without_loss();
            }
            simulation.sync();
            let records = simulation.records();
            ever_stored.extend(records.iter().cloned());
            assert_eq!(records.len(), ever_stored.len(), "seed {seed}: lost or doubled among {records:#?}");
        }
        let (contents, journal) = (simulation.home.contents(), simulation.home.journal_length());
        simulation.home.output(&["verify"]);
        simulation.home.output(&["sync", "--full"]);
        assert_eq!((simulation.home.contents(), simulation.home.journal_length()), (contents, journal), "seed {seed}");
    }
}
