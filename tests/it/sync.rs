//! What happens to files between two syncs: appends, moves, copies, truncations and rewrites.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::support::{Claude, Codex, Home, Views, append, split_last_line, write};

#[test]
fn a_turn_shows_in_the_public_views() {
    let home = Home::new();
    let path = Claude::new("s1").say(&home, "Fix the cart");
    home.sync();

    let session = format!(
        "s1|s1|claude|NULL|shop|/work/shop|main|Fix the cart|2026-03-02T09:00:01.000Z|2026-03-02T09:00:04.000Z|{}|1|{}",
        path.display(),
        nix::unistd::gethostname().unwrap().display()
    );
    assert_eq!(home.rows("SELECT * FROM sessions"), [session]);
    assert_eq!(
        home.rows("SELECT * FROM messages"),
        [
            "s1|1|1|user|2026-03-02T09:00:01.000Z|NULL|Fix the cart",
            "s1|3|1|assistant|2026-03-02T09:00:04.000Z|claude-sonnet-4-5|Done."
        ]
    );
    assert_eq!(
        home.value("SELECT position, turn, name, kind, input, status, result, result_bytes, target FROM tool_calls"),
        r#"2|1|Bash|shell|{"command":"make"}|ok|built|5|make"#
    );
    assert_eq!(
        home.value("SELECT count(*), sum(input_tokens), sum(output_tokens), sum(cache_read_tokens) FROM usage"),
        "2|20|10|NULL"
    );
}

#[test]
fn only_its_owner_can_read_the_archive() {
    let home = Home::new();
    Claude::new("s1").say(&home, "one");
    let _daemon = home.watch(&[]);
    home.wait_for_prompts(&["one"]);

    let folder = home.database().parent().unwrap().to_owned();
    assert_eq!(folder.metadata().unwrap().permissions().mode() & 0o777, 0o700);
    for file in folder.read_dir().unwrap().map(Result::unwrap) {
        assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600, "{file:?}");
    }
}

#[test]
fn only_appended_bytes_are_read() {
    let (home, mut claude) = (Home::new(), Claude::new("s1"));
    let path = claude.path(&home);
    write(&path, (0..2000).map(|turn| claude.turn(&format!("prompt {turn}"))).collect::<String>());
    home.sync();
    let (size, journal) = (home.database().metadata().unwrap().len(), home.journal_length());
    assert_eq!(home.sync()["bytes_read"], 0);
    assert_eq!(home.journal_length(), journal);

    let more = claude.turn("one more");
    append(&path, &more);
    let report = home.sync();
    assert_eq!(
        (&report["bytes_read"], &report["messages"], &report["tool_calls"]),
        (&json!(more.len()), &json!(2), &json!(1))
    );
    assert!(home.database().metadata().unwrap().len() - size < 64 << 10);
}

#[test]
fn a_result_that_comes_after_a_restart_completes_its_call() {
    let (home, mut claude) = (Home::new(), Claude::new("s1"));
    let lines = claude.prompt("go") + &claude.shell("make", "Exit code 2\nno rule", false);
    let (call, result) = split_last_line(&lines);
    append(&claude.path(&home), call);
    home.sync();
    assert_eq!(home.value("SELECT status, result FROM tool_calls"), "pending|NULL");

    append(&claude.path(&home), result);
    let report = home.sync();
    assert_eq!([&report["bytes_read"], &report["tool_calls"], &report["late_results"]], [result.len(), 0, 1]);
    assert_eq!(home.value("SELECT status, exit_code FROM tool_calls"), "error|2");
}

#[test]
fn a_response_whose_lines_span_two_syncs_counts_once_at_its_largest() {
    let (home, mut claude) = (Home::new(), Claude::new("s1"));
    for output in [9, 159, 9] {
        let message = json!({"id": "msg_1", "model": "m", "content": [{"type": "text", "text": "part"}], "usage": {"input_tokens": 3, "output_tokens": output}});
        let line = claude.line("assistant", message);
        append(&claude.path(&home), line);
        home.sync();
    }
    assert_eq!(home.rows("SELECT at, input_tokens, output_tokens FROM usage"), ["2026-03-02T09:00:01.000Z|3|159"]);
}

#[test]
fn a_moved_copied_or_touched_file_is_not_parsed_again() {
    let (home, mut claude) = (Home::new(), Claude::new("s1"));
    let first = claude.say(&home, "one");
    home.sync();

    let moved = home.join(".claude/projects/-worktree/s1.jsonl");
    write(&moved, fs::read(&first).unwrap());
    assert_eq!(home.sync()["bytes_read"], 0);
    fs::remove_file(&first).unwrap();
    let more = claude.turn("two");
    append(&moved, &more);
    assert_eq!(home.sync()["bytes_read"], more.len());
    crate::support::age(&moved, std::time::Duration::from_secs(60));
    assert_eq!(home.sync()["bytes_read"], 0);

    assert_eq!(home.prompts(), ["one", "two"]);
    assert_eq!(home.value("SELECT path, on_disk FROM sessions"), format!("{}|1", moved.display()));
    assert_eq!(home.value("SELECT count(*) FROM originals"), "1");
}

#[test]
fn two_different_files_with_one_id_both_keep_their_rows() {
    let (home, mut claude) = (Home::new(), Claude::new("s1"));
    let (early, late) = (claude.turn("early"), claude.turn("late"));
    write(&home.join(".claude/projects/-b/s1.jsonl"), late);
    home.sync();
    write(&home.join(".claude/projects/-a/s1.jsonl"), early);
    home.sync();
    home.output(&["sync", "--full"]);
    assert_eq!(
        home.rows("SELECT turn, text FROM messages WHERE role = 'user' ORDER BY position"),
        ["1|early", "2|late"]
    );
    assert_eq!(home.value("SELECT title FROM sessions"), "early");
}

#[test]
fn a_rollout_is_one_session_whether_archived_compressed_or_both() {
    let (home, mut codex) = (Home::new(), Codex::new(1));
    let (plain, text) = (codex.path(&home), codex.header() + &codex.turn("again") + &codex.turn("again"));
    write(&plain, &text);
    home.sync();
    let before = home.contents();

    let archived = home.join(".codex/archived_sessions").join(plain.file_name().unwrap()).with_extension("jsonl.zst");
    write(&archived, zstd::encode_all(text.as_bytes(), 3).unwrap());
    home.sync();
    fs::remove_file(&plain).unwrap();
    home.sync();
    assert_eq!(home.contents(), before);
    assert_eq!(home.value("SELECT path, on_disk FROM sessions"), format!("{}|1", archived.display()));

    write(&plain, text + &codex.turn("again"));
    home.sync();
    assert_eq!(home.prompts(), ["again"; 3]);
}

#[test]
fn emptying_or_truncating_a_file_loses_nothing() {
    let (home, mut claude) = (Home::new(), Claude::new("s1"));
    let (path, one, two) = (claude.path(&home), claude.turn("one"), claude.turn("two"));
    write(&path, one.clone() + &two);
    home.sync();
    for prefix in [&one[..], &one[..40], ""] {
        write(&path, prefix);
        home.sync();
    }
    home.output(&["restore", "s1", "--to", "out"]);
    assert_eq!(fs::read_to_string(home.join("out").join(path.strip_prefix("/").unwrap())).unwrap(), one + &two);

    write(&path, claude.turn("three"));
    home.sync();
    assert_eq!(home.prompts(), ["one", "two", "three"]);
}

#[test]
fn a_rewrite_that_outgrows_the_old_file_is_not_taken_for_an_append() {
    let (home, mut claude) = (Home::new(), Claude::new("s1"));
    let [one, dropped, three, four] =
        ["one", "dropped", "three", "four and then some"].map(|prompt| claude.turn(prompt));
    write(&claude.path(&home), [&*one, &dropped, &three].concat());
    home.sync();
    write(&claude.path(&home), [one, three, four].concat());
    assert_eq!(home.sync()["messages"], 2);
    assert_eq!(home.prompts(), ["one", "dropped", "three", "four and then some"]);
    assert_eq!(home.value("SELECT count(*) FROM originals"), "2", "the version with the dropped turn is kept");
}

#[test]
fn a_rewrite_with_the_same_size_and_time_is_seen() {
    let home = Home::new();
    let path = Claude::new("s1").say(&home, "first");
    let modified = path.metadata().unwrap().modified().unwrap();
    home.sync();

    write(&path, fs::read_to_string(&path).unwrap().replace("first", "frost"));
    fs::File::open(&path).unwrap().set_modified(modified).unwrap();
    assert_eq!(home.sync()["messages"], 1);
    assert_eq!(home.prompts(), ["frost"]);
    assert_eq!(home.value("SELECT title FROM sessions"), "frost");
    assert_eq!(home.value("SELECT count(*) FROM originals"), "2", "only the old version has the old prompt");
    assert_eq!(
        home.rows("SELECT count(*) FROM words('first') UNION ALL SELECT count(*) FROM words('frost')"),
        ["0", "1"]
    );
}

#[test]
fn a_line_inserted_in_the_middle_is_ordered_there() {
    let (home, mut claude) = (Home::new(), Claude::new("s1"));
    let [one, two, three] = ["one", "two", "three"].map(|prompt| claude.turn(prompt));
    write(&claude.path(&home), [&*one, &three].concat());
    home.sync();
    write(&claude.path(&home), [&*one, &two, &three].concat());
    home.sync();

    let fresh = Home::new();
    write(&claude.path(&fresh), [one, two, three].concat());
    fresh.sync();
    assert_eq!(home.contents(), fresh.contents());
}

#[test]
fn versions_of_a_long_file_share_their_common_chunks() {
    let (home, mut claude, mut random) = (Home::new(), Claude::new("s1"), fastrand::Rng::with_seed(1));
    let mut noise = || (0..200_000).map(|_| random.alphanumeric()).collect::<String>();
    let long: String = (0..30).map(|_| claude.shell("cat", &noise(), true)).collect();
    for attempt in 0..4 {
        let last = claude.reply(&format!("attempt {attempt}"));
        write(&claude.path(&home), long.clone() + &last);
        home.sync();
    }
    assert_eq!(home.value("SELECT count(*) FROM messages"), "4");
    assert!(home.value("SELECT sum(length(data)) FROM chunks").parse::<usize>().unwrap() < long.len() * 3 / 2);
}

#[test]
fn the_small_chunks_of_live_appends_are_merged_once_the_file_is_quiet() {
    let (home, mut claude) = (Home::new(), Claude::new("s1"));
    for turn in 0..9 {
        claude.say(&home, &format!("prompt {turn}"));
        home.sync();
    }
    assert_eq!(home.value("SELECT count(*) FROM chunks"), "9");

    let path = claude.say(&home, "last");
    crate::support::age(&path, std::time::Duration::from_secs(3600));
    home.sync();
    assert_eq!(home.value("SELECT count(*) FROM chunks"), "1");
    home.output(&["verify"]);
}

#[test]
fn a_full_sync_or_a_new_parser_reads_the_originals_again_and_raises_no_event() {
    let (home, mut claude, mut codex) = (Home::new(), Claude::new("s1"), Codex::new(1));
    let gone = claude.say(&home, "first");
    write(&codex.path(&home), codex.clone().header() + &codex.turn("same") + &codex.turn("same"));
    home.sync();
    let length = fs::read(&gone).unwrap().len();
    fs::remove_file(gone).unwrap();
    home.sync();
    let (contents, journal) = (home.contents(), home.journal_length());

    assert!(home.json(&["sync", "--full"])["bytes_read"].as_u64().unwrap() > length as u64);
    assert_eq!((home.contents(), home.journal_length()), (contents.clone(), journal));

    // Simulates the work of an older parser: one record is wrong and another is missing.
    let db = rusqlite::Connection::open(home.database()).unwrap();
    db.execute_batch(
        "UPDATE originals SET parser = parser - 1 WHERE agent = 'claude';
         UPDATE steps SET name = 'Wrong', digest = 0 WHERE name = 'Bash';
         DELETE FROM responses WHERE id = (SELECT min(id) FROM responses WHERE model LIKE 'claude%');",
    )
    .unwrap();
    assert_eq!(home.sync()["bytes_read"], length, "only that agent's originals are read");
    assert_eq!((home.contents(), home.journal_length()), (contents, journal + 2));
}

#[test]
fn an_old_version_does_not_win_when_it_is_parsed_again() {
    let (home, mut claude) = (Home::new(), Claude::new("s1"));
    let (one, dropped) = (claude.turn("draft"), claude.turn("dropped"));
    write(&claude.path(&home), one.clone() + &dropped);
    home.sync();
    write(&claude.path(&home), one.replace("draft", "final"));
    home.sync();
    let journal = home.journal_length();
    home.output(&["sync", "--full"]);
    assert_eq!((home.prompts(), home.journal_length()), (vec!["final".to_owned(), "dropped".to_owned()], journal));
}

#[test]
fn several_processes_may_sync_at_once() {
    let (home, fresh) = (Home::new(), Home::new());
    for number in 0..12 {
        let mut codex = Codex::new(number);
        let text = codex.header() + &(0..150).map(|_| codex.turn(&"same words ".repeat(400))).collect::<String>();
        [&home, &fresh].iter().for_each(|home| write(&codex.path(home), &text));
    }
    let processes: Vec<_> = (0..4).map(|_| home.spawn(&["sync"])).collect();
    processes.into_iter().for_each(|process| drop(process.finish().ok()));
    fresh.sync();
    assert_eq!((home.contents(), home.journal_length()), (fresh.contents(), fresh.journal_length()));
}

#[test]
fn a_stale_copy_of_a_rewritten_file_changes_no_row() {
    let (home, mut claude) = (Home::new(), Claude::new("s1"));
    let old = claude.turn("draft");
    write(&claude.path(&home), old.replace("draft", "final") + &claude.clone().fork("x").turn("two"));
    home.sync();
    write(&home.join(".claude/projects/-backup/s1.jsonl"), old);
    home.sync();
    home.output(&["sync", "--full"]);
    assert_eq!(home.prompts(), ["final", "two"]);
}

#[test]
fn an_older_second_file_reorders_the_session_once_and_not_per_slice() {
    let (home, mut claude) = (Home::new(), Claude::new("s1"));
    let [older, newer] = [(); 2].map(|()| (0..500).map(|_| claude.prompt(&"word ".repeat(2000))).collect::<String>());
    for (folder, text) in [("-b", newer), ("-a", older)] {
        write(&home.join(format!(".claude/projects/{folder}/s1.jsonl")), text);
        home.sync();
    }
    assert_eq!(home.value("SELECT count(*) FROM journal WHERE kind = 'message'"), "2000");
    assert_eq!(home.value("SELECT at FROM messages WHERE position = 1"), "2026-03-02T09:00:01.000Z");
}
