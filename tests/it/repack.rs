//! An idle daemon merges an import's index, and compresses cold originals again.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use crate::support::{Claude, Home, Views, age, append, wait_until};

const WEEK: Duration = Duration::from_hours(7 * 24);

/// A transcript of about 3 MB, which is more than one step repacks.
fn transcript(home: &Home, id: &str) -> PathBuf {
    let (mut session, mut random) = (Claude::new(id), fastrand::Rng::with_seed(7));
    let lines: Vec<String> = (0..9000).map(|_| (0..60).map(|_| random.lowercase()).collect()).collect();
    let path = session.say(home, "list the lines");
    for _ in 0..40 {
        let output: Vec<_> = (0..1200).map(|_| lines[random.usize(..lines.len())].as_str()).collect();
        append(&path, session.shell("cat lines", &output.join("\n"), true));
    }
    path
}

fn stored_bytes(home: &Home, id: &str) -> u64 {
    let sql = format!(
        "SELECT sum(length(data)) FROM originals o JOIN pieces p ON p.original = o.id JOIN chunks c ON c.id = p.chunk
         WHERE o.name LIKE '%{id}%'"
    );
    home.value(&sql).parse().unwrap()
}

fn repack(home: &Home) {
    let daemon = home.watch(&[]);
    let left = "SELECT count(*) FROM originals o JOIN pieces ON original = o.id WHERE name LIKE '%cold%' AND chunk > repacked_to";
    wait_until("the cold file is repacked", || home.value(left) == "0");
    daemon.stop().ok();
}

#[test]
fn a_cold_original_shrinks_and_still_restores_exactly_and_a_recent_one_is_left() {
    let home = Home::new();
    let [cold, _] = ["cold", "recent"].map(|id| transcript(&home, id));
    age(&cold, WEEK);
    home.sync();
    let before = ["cold", "recent"].map(|id| stored_bytes(&home, id));
    let (size, journal) = (home.database().metadata().unwrap().len(), home.journal_length());

    repack(&home);
    let saved = before[0] - stored_bytes(&home, "cold");
    assert!(saved > before[0] / 20, "{saved} of {before:?}");
    assert!(size - home.database().metadata().unwrap().len() > saved / 2, "the file gives the space back");
    assert_eq!((stored_bytes(&home, "recent"), home.journal_length()), (before[1], journal));

    let original = fs::read(&cold).unwrap();
    fs::remove_file(&cold).unwrap();
    home.output(&["restore", "cold"]);
    assert!(fs::read(&cold).unwrap() == original);
    home.output(&["verify"]);
}

#[test]
fn a_damaged_chunk_is_left_for_verify_and_the_others_are_repacked() {
    let home = Home::new();
    age(&transcript(&home, "cold"), WEEK);
    home.sync();
    home.tamper("UPDATE chunks SET data = x'00' WHERE id = 1");
    let before = stored_bytes(&home, "cold");
    repack(&home);
    assert!(stored_bytes(&home, "cold") < before);
    assert_eq!(home.value("SELECT hex(data) FROM chunks WHERE id = 1"), "00");
    home.run(&["verify"]).fails(1);
}

#[test]
fn the_index_of_a_large_import_becomes_one_segment_and_finds_the_same() {
    let (home, mut session) = (Home::new(), Claude::new("early"));
    session.say(&home, "an early needle");
    home.sync();
    Claude::new("late").say(&home, "some late lines");
    home.sync();
    // Whether a sync counts as an import depends on how fast it reads.
    home.tamper("UPDATE archive SET has_unmerged_index = 1");
    let segments = "SELECT count(DISTINCT segid) FROM words_idx";
    let found = || ["needle", "lines"].map(|word| home.output(&["search", word, "--json"]));
    let before = found();
    assert_ne!(home.value(segments), "1");

    let daemon = home.watch(&[]);
    wait_until("the index is merged", || home.value("SELECT has_unmerged_index FROM archive") == "0");
    daemon.stop().ok();
    assert_eq!((home.value(segments), found()), ("1".to_owned(), before));
}
