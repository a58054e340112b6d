//! `wakelog forget` and excluded projects.

use std::collections::HashSet;
use std::fs;
use std::time::Duration;

use wakelog::{Archive, Roots};

use crate::support::{Claude, Codex, Home, Run, Views, age, append, can_unshare, write};

const SECRET: &str = "xyzzyplugh";

/// Whether any file of the archive contains the secret. Only its tail is matched, because the index compresses
/// prefixes.
fn archive_contains_secret(home: &Home) -> bool {
    contains(&archive_bytes(home), &SECRET.as_bytes()[3..])
}

fn archive_bytes(home: &Home) -> Vec<u8> {
    let files = home.database().parent().unwrap().read_dir().unwrap();
    files.map(|file| fs::read(file.unwrap().path()).unwrap()).collect::<Vec<_>>().concat()
}

fn contains(bytes: &[u8], part: &[u8]) -> bool {
    memchr::memmem::find(bytes, part).is_some()
}

fn chunks(home: &Home) -> Vec<Vec<u8>> {
    let db = home.connect().unwrap();
    let mut statement = db.prepare("SELECT data FROM chunks").unwrap();
    statement.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
}

fn write_session_with_secret(home: &Home, claude: &mut Claude) {
    let (main, mut random) = (claude.path(home), fastrand::Rng::with_seed(3));
    let noise: String = (0..2_000_000).map(|_| random.alphanumeric()).collect();
    append(&main, claude.turn(SECRET) + &claude.shell(&format!("echo {SECRET}"), &(noise + SECRET), true));
    write(&main.with_extension("").join("subagents/agent-a1.jsonl"), claude.fork("sub").turn(SECRET));
    write(&main.with_extension("").join("tool-results/out.txt"), SECRET);
}

#[test]
fn forget_wipes_every_byte_and_frees_space_while_the_daemon_runs() {
    let (home, mut forgotten, mut kept) = (Home::new(), Claude::new("doomed"), Claude::new("kept"));
    write_session_with_secret(&home, &mut forgotten);
    kept.say(&home, "stays");
    let _daemon = home.watch(&[]);
    home.wait_for_rows("SELECT count(*) FROM file_states WHERE stamp IS NOT NULL", &["4"]);
    assert!(archive_contains_secret(&home));
    let transcript = fs::read(forgotten.path(&home)).unwrap();

    let summary = home.json(&["forget", "doomed", "--yes"]);
    assert_eq!(summary["forgotten"].as_array().unwrap().len(), 2);
    assert!(summary["freed_bytes"].as_u64().unwrap() > 1_000_000);
    assert!(!archive_contains_secret(&home));
    assert_eq!(home.value("SELECT count(*) FROM chunks"), "1");
    assert!(fs::read(forgotten.path(&home)).unwrap() == transcript);

    // Neither new lines nor a new subagent bring the session back.
    forgotten.say(&home, SECRET);
    write(
        &forgotten.path(&home).with_extension("").join("subagents/agent-a2.jsonl"),
        forgotten.fork("sub2").turn(SECRET),
    );
    kept.say(&home, "more");
    home.wait_for_prompts(&["stays", "more"]);
    home.output(&["sync", "--full"]);
    assert_eq!(home.rows("SELECT id FROM sessions"), ["kept"]);
    assert!(!archive_contains_secret(&home));
    home.output(&["verify"]);
}

#[test]
fn undo_stores_the_session_again() {
    let (home, mut claude) = (Home::new(), Claude::new("s1"));
    write_session_with_secret(&home, &mut claude);
    home.sync();
    let contents = home.contents();
    home.output(&["forget", "s1", "--yes"]);
    assert!(home.run(&["show", "s1"]).fails(1).contains("--undo"));
    let journal = home.journal_length();

    home.output(&["forget", "s1", "--undo"]);
    assert_eq!(home.contents(), contents);
    assert_eq!(home.value("SELECT min(event) FROM session_rows"), (journal + 1).to_string(), "no seq is used twice");
    assert!(home.run(&["forget", "s1", "--undo"]).fails(1).contains("no forgotten session"));
}

#[test]
fn a_title_from_a_shared_index_is_also_forgotten() {
    let (home, mut codex) = (Home::new(), Codex::new(1));
    let (path, index) = (codex.path(&home), home.join(".codex/session_index.jsonl"));
    write(&path, codex.header() + &codex.turn("one"));
    let entry = format!("{{\"id\":\"{}\",\"thread_name\":\"{SECRET}\"}}\n", codex.id);
    append(&index, &entry);
    home.output(&["forget", "last", "--yes"]);
    append(&index, &entry);
    home.sync();
    assert!(!archive_contains_secret(&home));

    home.output(&["forget", &codex.id, "--undo"]);
    assert_eq!(home.value("SELECT title FROM sessions"), SECRET);
}

#[test]
fn forget_asks_for_confirmation() {
    let home = Home::new();
    Claude::new("s1").say(&home, "one");
    let answer = |answer| Run::of(&mut home.command(&["forget", "s1"]), answer);
    for refusal in ["", "\n", "no\n"] {
        assert!(answer(refusal).fails(1).contains("Nothing was forgotten"));
        assert_eq!(home.prompts(), ["one"]);
    }
    answer("y\n").ok();
    assert!(home.prompts().is_empty());
}

#[test]
fn filters_select_sessions_and_a_selection_is_required() {
    let home = Home::new();
    for (id, cwd, day) in
        [("old", "/work/shop", "2026-01-10"), ("new", "/work/shop", "2026-02-10"), ("other", "/work/api", "2026-01-10")]
    {
        Claude { cwd: cwd.to_owned(), now: format!("{day}T12:00:00Z").parse().unwrap(), ..Claude::new(id) }
            .say(&home, id);
    }
    home.run(&["forget", "--yes"]).fails(2);
    home.run(&["forget", "--yes", "--limit", "1"]).fails(2);
    home.run(&["forget", "old", "--yes", "--project", "api"]).fails(2);
    home.output(&["forget", "--yes", "--project", "shop", "--until", "2026-01-31"]);
    assert_eq!(home.prompts(), ["new", "other"]);
}

#[test]
fn an_excluded_project_is_not_stored_until_the_setting_is_removed() {
    for pattern in ["secret-*", "/clients"] {
        let home = Home::new();
        home.settings(&format!("exclude_projects = ['{pattern}']"));
        let mut claude = Claude { cwd: "/clients/secret-plan".to_owned(), ..Claude::new("s1") };
        Claude::new("s2").say(&home, "open");
        // A side file does not name its project, and may be read first.
        write(&claude.path(&home).with_extension("").join("tool-results/early.txt"), SECRET);
        home.sync();
        write_session_with_secret(&home, &mut claude);
        home.sync();
        assert_eq!(home.rows("SELECT id FROM sessions"), ["s2"]);
        assert!(!archive_contains_secret(&home));
        assert_eq!(home.json(&["status"])["refused_files"], 4);

        home.settings("");
        home.sync();
        assert_eq!(home.prompts(), [SECRET, "open"]);
        assert_eq!(home.json(&["restore", "s1"])["files"].as_array().unwrap().len(), 4);
    }
}

#[test]
fn forgetting_twice_never_deletes_another_session() {
    let home = Home::new();
    for id in ["s1", "s10"] {
        Claude::new(id).say(&home, id);
    }
    for _ in 0..2 {
        home.output(&["forget", "s1", "--yes"]);
        assert_eq!(home.prompts(), ["s10"]);
    }
    assert!(home.run(&["forget", "s", "--yes"]).fails(1).contains("the forgotten s1"));
}

#[test]
fn a_wipe_blocked_by_a_reader_is_finished_by_a_later_sync() {
    let home = Home::new();
    write_session_with_secret(&home, &mut Claude::new("s1"));
    home.sync();
    let reader = home.connect().unwrap();
    reader.execute_batch("BEGIN; SELECT count(*) FROM sessions;").unwrap();
    let forgetting = home.spawn(&["forget", "--project", "shop", "--yes"]);
    forgetting.wait_for_log("waiting for another process");
    drop(forgetting);
    reader.execute_batch("COMMIT").unwrap();

    home.sync();
    assert!(!archive_contains_secret(&home));
}

#[test]
fn filters_never_separate_a_session_from_its_subagents() {
    let home = Home::new();
    let at = |id, day: &str| Claude { now: format!("2026-{day}T12:00:00Z").parse().unwrap(), ..Claude::new(id) };
    for (parent, parent_day, subagent_day) in [("resumed", "03-01", "01-10"), ("outlived", "01-10", "03-01")] {
        let path = at(parent, parent_day).say(&home, parent);
        write(&path.with_extension("").join("subagents/agent-a1.jsonl"), at(subagent_day, subagent_day).turn("task"));
    }
    assert!(home.output(&["forget", "--until", "2026-02-01", "--yes"]).starts_with("Forgot 0 sessions"));
}

#[test]
fn forget_warns_when_the_archive_has_the_only_copy() {
    let home = Home::new();
    let path = Claude::new("s1").say(&home, "one");
    assert!(!home.run(&["forget", "s1"]).fails(1).contains("only copy"));
    write(&path, "");
    assert!(home.run(&["forget", "s1"]).fails(1).contains("only copy"));
}

#[test]
fn subagent_metadata_without_a_log_is_forgotten_and_later_appends_are_not_read() {
    let (home, mut claude) = (Home::new(), Claude::new("s1"));
    let subagents = claude.say(&home, "one").with_extension("").join("subagents");
    let meta = format!("{{\"description\":\"{SECRET}\"}}");
    write(&subagents.join("agent-before.meta.json"), &meta);
    home.output(&["forget", "s1", "--yes"]);
    write(&subagents.join("agent-after.meta.json"), &meta);
    claude.say(&home, "two");
    assert_eq!(home.sync()["bytes_read"], meta.len());
    assert!(!archive_contains_secret(&home));
}

/// Sessions grow in turns, so that they share pages. Rows change size, which splits and merges those pages, and the
/// small chunks of appends are replaced by merged ones.
#[test]
fn no_history_leaves_a_copy_of_forgotten_text() {
    for seed in 0..4 {
        let mut random = fastrand::Rng::with_seed(seed);
        let home = if seed % 2 == 0 { Home::new() } else { Home::with_format(1) };
        let mut sessions: Vec<_> = (0..4).map(|number| Claude::new(&format!("s{number}"))).collect();
        let mut seen_chunks = HashSet::new();
        while !sessions.is_empty() {
            let archive = Archive::open(home.database()).unwrap();
            for _ in 0..25 {
                let claude = &mut random.choice(&mut sessions).unwrap();
                let length = *random.choice(&[1, 5, 40, 600]).unwrap();
                let text: String = (0..length).map(|_| format!("{:x}{SECRET}{} ", random.u32(..), claude.id)).collect();
                let path = claude.path(&home);
                let old = fs::read_to_string(&path).unwrap_or_default();
                match random.choice(old.match_indices("begin ").collect::<Vec<_>>()).filter(|_| random.u8(..3) == 0) {
                    Some((start, _)) => {
                        let end = start + old[start..].find('"').unwrap();
                        write(&path, format!("{}begin {text}{}", &old[..start], &old[end..]));
                    }
                    None => append(&path, claude.prompt(&format!("begin {text}")) + &claude.shell(&text, &text, true)),
                }
                age(&path, Duration::from_secs(3600));
                archive.sync(&Roots::in_home(home.path())).unwrap();
                seen_chunks.extend(chunks(&home));
            }
            drop(archive);
            let id = sessions.swap_remove(random.usize(..sessions.len())).id;
            let marker = format!("{SECRET}{id}");
            assert!(contains(&archive_bytes(&home), marker.as_bytes()));
            home.output(&["forget", &id, "--yes"]);

            let (bytes, live) = (archive_bytes(&home), chunks(&home).concat());
            assert!(!contains(&bytes, marker.as_bytes()), "seed {seed}: text of {id} is left");
            for chunk in &seen_chunks {
                let sample = &chunk[chunk.len() / 2..][..32.min(chunk.len() / 2)];
                assert!(contains(&live, sample) || !contains(&bytes, sample), "seed {seed}: a chunk is left");
            }
            assert_eq!(home.value("PRAGMA freelist_count"), "0");
            home.output(&["verify"]);
        }
    }
}

#[test]
fn what_format_1_left_in_free_space_and_the_index_is_gone_after_the_upgrade() {
    let home = Home::with_format(1);
    home.tamper(&format!(
        "INSERT INTO steps (id, session, key, text) VALUES (900, 4, 1, replace(hex(zeroblob(2000)), '00', '{SECRET} ')), (901, 4, 2, '{SECRET}');
         INSERT INTO words (rowid, text) SELECT id, text FROM steps WHERE id >= 900;
         INSERT INTO words (words, rowid, text) SELECT 'delete', id, text FROM steps WHERE id >= 900;
         DELETE FROM steps WHERE id >= 900;"
    ));
    assert!(archive_contains_secret(&home));
    home.sync();
    assert!(!archive_contains_secret(&home));
}

#[test]
fn forget_needs_no_space_for_a_copy_of_the_archive() {
    if !can_unshare() {
        return;
    }
    let home = Home::new();
    for id in ["s1", "s2", "s3", "s4"] {
        write_session_with_secret(&home, &mut Claude::new(id));
    }
    Claude::new("small").say(&home, "one");
    home.sync();
    let script = r#"mkdir disk && mount -t tmpfs -o size=$(($(wc -c < .local/share/wakelog/sessions.db) * 5 / 4)) tmpfs disk &&
        cp .local/share/wakelog/sessions.db disk && exec "$0" "$@""#;
    let forget = ["forget", "small", "--yes", "--db", "disk/sessions.db"];
    let run = Run::of(&mut home.command_under(&["unshare", "-Urm", "sh", "-c", script], &forget), "");
    assert!(run.ok().starts_with("Forgot 1 session"));
}

#[test]
fn the_ids_of_forgotten_rows_are_never_reused() {
    let home = Home::new();
    let id = |function: &str, table: &str| -> u64 {
        home.value(&format!("SELECT {function}(id) FROM {table}")).parse().unwrap()
    };
    let tables = ["session_rows", "steps", "responses"];
    Claude::new("s1").say(&home, "one");
    home.sync();
    let highest = tables.map(|table| id("max", table));
    home.output(&["forget", "s1", "--yes"]);
    Claude::new("s2").say(&home, "two");
    home.sync();
    assert_eq!(tables.map(|table| id("min", table)), highest.map(|id| id + 1));
}
