//! `wakelog import`: merging the archives and home folders of other machines.

use std::fs;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::{Claude, Codex, Home, Run, Views, append, wait_until, write};

/// Backs up `home` to a new file, and returns its path.
fn backup(home: &Home, name: &str, flags: &[&str]) -> String {
    home.output(&[&["backup", name], flags].concat());
    home.join(name).to_str().unwrap().to_owned()
}

fn import(home: &Home, file: &str) -> Value {
    home.json(&["import", file])
}

fn restored(home: &Home, id: &str) -> Vec<u8> {
    let out = tempfile::tempdir().unwrap();
    let files = home.json(&["restore", id, "--to", out.path().to_str().unwrap()]);
    fs::read(files["files"][0]["path"].as_str().unwrap()).unwrap()
}

fn chat(home: &Home, prompts: &[&str]) {
    let message =
        |text: &&str| json!({"id": text, "type": "user", "content": text, "timestamp": "2026-03-02T09:00:00Z"});
    let chat = json!({"sessionId": "g1", "messages": prompts.iter().map(message).collect::<Vec<_>>()});
    write(&home.join(".gemini/tmp/shop/chats/session-1.json"), chat.to_string());
}

#[test]
fn archives_merge_alike_in_any_order_and_again() {
    let (desk, laptop, mut shared) = (Home::new(), Home::new(), Claude::new("s1"));
    let start = shared.turn("one");
    append(&shared.path(&desk), &start);
    append(&shared.path(&laptop), &start);
    chat(&laptop, &["first draft"]);
    let early = backup(&laptop, "early.db", &[]);
    let mut fork = shared.fork("s2");
    append(&fork.path(&desk), fork.replay(&shared, &start) + &fork.turn("forked"));
    shared.say(&laptop, "two");
    chat(&laptop, &["first draft", "second draft"]);
    let files = [backup(&desk, "desk.db", &[]), early, backup(&laptop, "late.db", &[])];

    let merged = [[0, 1, 2], [2, 1, 0], [1, 2, 0]].map(|order| {
        let home = Home::new();
        order.iter().for_each(|&index| drop(import(&home, &files[index])));
        home
    });
    import(&desk, &files[2]);
    import(&laptop, &files[0]);
    assert_eq!(desk.prompts(), ["first draft", "second draft", "one", "two", "forked"]);
    for home in merged.iter().chain([&desk, &laptop]) {
        assert_eq!(home.contents(), desk.contents());
        assert_eq!(home.value("SELECT count(*), count(DISTINCT name) FROM originals"), "3|3");
        files.iter().for_each(|file| drop(import(home, file)));
        let journal = home.journal_length();
        files.iter().for_each(|file| drop(import(home, file)));
        assert_eq!((home.journal_length(), home.contents()), (journal, desk.contents()));
        home.output(&["verify"]);
    }
    assert_eq!(restored(&merged[0], "s1"), fs::read(shared.path(&laptop)).unwrap());
}

/// Three machines go on from one start. No time tells their records apart, and the newest has dropped the first.
#[test]
fn branches_are_in_the_order_of_their_versions_whatever_the_order_of_import() {
    let branches = [&["start", "both", "a1", "a2"][..], &["start", "both", "b1", "b2"], &["both", "c1", "c2"]];
    let files = branches.map(|prompts| {
        let home = Home::new();
        let line = |text: &&str| {
            let (message, at) = (json!({"role": "user", "content": text}), "2026-03-02T09:00:00Z");
            format!(
                "{}\n",
                json!({"type": "user", "uuid": text, "sessionId": "s1", "timestamp": at, "message": message})
            )
        };
        append(&Claude::new("s1").path(&home), prompts.iter().map(line).collect::<String>());
        chat(&home, prompts);
        (backup(&home, "copy.db", &[]), home)
    });
    for order in [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]] {
        let home = Home::new();
        order.iter().for_each(|&index| drop(import(&home, &files[index].0)));
        let sql = "SELECT group_concat(turn || text, ' ' ORDER BY position) FROM messages GROUP BY session_id";
        assert_eq!(home.rows(sql), ["1start 2both 3a1 4a2 5b1 6b2 7c1 8c2"; 2], "{order:?}");
    }
}

#[test]
fn a_log_that_grew_elsewhere_costs_only_its_new_bytes_and_may_go_on_here() {
    let (desk, laptop, mut claude) = (Home::new(), Home::new(), Claude::new("s1"));
    let start = claude.turn("one");
    [&desk, &laptop].iter().for_each(|home| append(&claude.path(home), &start));
    desk.sync();
    let (mut here, more) = (Claude { count: 100, ..claude.clone() }, claude.turn("two"));
    append(&claude.path(&laptop), &more);
    assert_eq!(import(&desk, &backup(&laptop, "copy.db", &[]))["bytes_read"], more.len());
    assert_eq!(desk.rows("SELECT DISTINCT ending FROM turns"), laptop.rows("SELECT DISTINCT ending FROM turns"));

    here.now = claude.now;
    here.say(&desk, "three");
    desk.sync();
    assert_eq!(desk.prompts(), ["one", "two", "three"]);
    desk.output(&["verify"]);
}

#[test]
fn a_piped_backup_brings_titles_from_an_index_and_its_machine() {
    let (desk, laptop, mut codex) = (Home::new(), Home::new(), Codex::new(1));
    append(&codex.path(&laptop), codex.header() + &codex.turn("one"));
    Claude::new("s2").say(&desk, "two");
    desk.sync();
    for title in ["Old name", "New name"] {
        append(
            &laptop.join(".codex/session_index.jsonl"),
            format!("{}\n", json!({"id": codex.id, "thread_name": title})),
        );
        laptop.sync();
        laptop.tamper("UPDATE session_rows SET machine_name = 'laptop'");
        let mut sender = laptop.command(&["backup", "--agent", "codex", "-"]).stdout(Stdio::piped()).spawn().unwrap();
        assert!(desk.command(&["import", "-"]).stdin(sender.stdout.take().unwrap()).output().unwrap().status.success());
        assert!(sender.wait().unwrap().success());
        assert_eq!(
            desk.value("SELECT title, host, on_disk FROM sessions WHERE agent = 'codex'"),
            format!("{title}|laptop|0")
        );
    }
    let usage = desk.json(&["usage", "--by", "machine"]);
    let of_laptop = usage["rows"].as_array().unwrap().iter().find(|row| row["key"] == "laptop").unwrap();
    assert_eq!((&of_laptop["total_tokens"], &usage["total"]["total_tokens"]), (&json!(15), &json!(45)));
    let is_scratch = |entry: fs::DirEntry| entry.file_name().as_encoded_bytes().starts_with(b".");
    assert!(!fs::read_dir(desk.database().parent().unwrap()).unwrap().flatten().any(is_scratch));
}

#[test]
fn forgotten_and_excluded_sessions_stay_out_and_an_import_deletes_none() {
    let (desk, laptop) = (Home::new(), Home::new());
    for id in ["s1", "s2", "s3"] {
        Claude::new(id).say(&laptop, id);
    }
    Claude { cwd: "/work/diary".to_owned(), ..Claude::new("s4") }.say(&laptop, "private");
    let before = backup(&laptop, "before.db", &[]);
    for id in ["s1", "s2"] {
        Claude::new(id).say(&desk, id);
    }
    desk.settings("exclude_projects = ['diary']");
    desk.output(&["forget", "s1", "--yes"]);
    laptop.output(&["forget", "s2", "--yes"]);
    laptop.output(&["forget", "s3", "--yes"]);

    assert_eq!(import(&desk, &backup(&laptop, "after.db", &[]))["forgotten_elsewhere"], json!(["s2"]));
    assert_eq!(import(&desk, &before)["refused_sessions"], 3);
    assert_eq!((desk.prompts(), desk.value("SELECT count(*) FROM chunks")), (vec!["s2".to_owned()], "1".to_owned()));
}

#[test]
fn imported_history_sets_off_no_hook() {
    let (desk, laptop) = (Home::new(), Home::new());
    desk.settings("[hooks.log]\ncommand = ['sh', '-c', 'cat >> \"$HOME/events\"']");
    let _daemon = desk.watch(&[]);
    Claude::live("theirs").say(&laptop, "one");
    import(&desk, &backup(&laptop, "copy.db", &[]));
    Claude::live("ours").say(&desk, "two");
    let events = || fs::read_to_string(desk.join("events")).unwrap_or_default();
    wait_until("the hook has the local turn", || events().contains(r#""kind":"turn""#) && events().contains("ours"));
    assert!(!events().contains("theirs"), "{}", events());
    assert!(desk.output(&["feed"]).contains("theirs"));
}

#[test]
fn a_home_folder_is_imported_with_its_archive_as_another_machine() {
    let (desk, old) = (Home::new(), Home::new());
    let deleted = Claude::new("s1").say(&old, "one");
    old.sync();
    fs::remove_file(deleted).unwrap();
    Claude::new("s2").say(&old, "two");
    let arguments = ["import", old.path().to_str().unwrap(), "--machine", "old"];
    desk.output(&arguments);
    assert_eq!(desk.rows("SELECT id, host, on_disk FROM sessions ORDER BY id"), ["s1|old|0", "s2|old|0"]);
    let journal = desk.journal_length();
    desk.output(&arguments);
    assert_eq!(desk.journal_length(), journal);

    fs::create_dir(desk.join("empty")).unwrap();
    assert!(desk.run(&["import", "empty"]).fails(1).contains("no agent has transcripts"));
}

#[test]
fn format_1_is_imported_and_left_as_it_is() {
    let (home, old, upgraded) = (Home::new(), Home::with_format(1), Home::with_format(1));
    let before = fs::read(old.database()).unwrap();
    import(&home, old.database().to_str().unwrap());
    upgraded.output(&["sync", "--full"]);
    assert_eq!(home.contents(), upgraded.contents());
    assert!(fs::read(old.database()).unwrap() == before);
}

#[test]
fn a_damaged_or_foreign_file_is_refused_and_changes_nothing() {
    let (desk, laptop) = (Home::new(), Home::new());
    Claude::new("s0").say(&desk, "mine");
    desk.sync();
    Claude::new("s1").say(&laptop, "one");
    Claude::new("s2").say(&laptop, "two");
    let (sound, before) = (fs::read(backup(&laptop, "copy.db", &[])).unwrap(), fs::read(desk.database()).unwrap());
    let changed = |sql: &str| {
        let copy = Home::new();
        write(&copy.database(), &sound);
        copy.tamper(sql);
        fs::read(copy.database()).unwrap()
    };
    for (bytes, cause) in [
        (b"these are not the bytes of a database, and there are enough of them".to_vec(), "not a database"),
        (sound[..sound.len() / 2].to_vec(), "malformed"),
        (changed("PRAGMA application_id = 7"), "not a wakelog archive"),
        (changed("PRAGMA user_version = 999"), "upgrade wakelog"),
        (changed("UPDATE chunks SET data = x'00' WHERE id = 2"), ".jsonl is damaged"),
        (changed("UPDATE pieces SET size = 1 << 60"), ".jsonl is damaged"),
        (changed("UPDATE originals SET relative = CAST('../' || name AS BLOB)"), "not the path of a transcript"),
        (changed("ALTER TABLE pieces RENAME TO p; CREATE VIEW pieces AS SELECT * FROM p"), "not a table"),
    ] {
        write(&desk.join("input.db"), bytes);
        let error = desk.run(&["import", "input.db"]).fails(1);
        assert!(error.contains(cause) && error.contains("input.db"), "{error}");
        assert!(fs::read(desk.database()).unwrap() == before, "{cause}");
    }
}

#[test]
fn an_archive_that_claims_to_be_from_this_machine_gets_no_local_path() {
    let (desk, other) = (Home::new(), Home::new());
    desk.sync();
    let path = Claude::new("s1").say(&other, "one");
    other.sync();
    fs::remove_file(&path).unwrap();
    other.tamper(&format!("UPDATE machines SET archive = '{}'", desk.value("SELECT id FROM archive")));
    import(&desk, other.database().to_str().unwrap());
    desk.run(&["restore", "s1"]);
    assert!(!path.exists() && desk.prompts() == ["one"]);
}

#[test]
fn a_scrubbed_secret_leaves_both_machines_and_no_backup_or_repair_brings_it_back() {
    const SECRET: &str = "zq9Xv7Lm2Rt4Kc1Nw5";
    let (desk, laptop, mut shared) = (Home::new(), Home::new(), Claude::new("s1"));
    let lines = shared.turn(SECRET);
    [&desk, &laptop].iter().for_each(|home| append(&shared.path(home), &lines));
    Claude::new("s2").say(&laptop, SECRET);
    let unscrubbed = backup(&laptop, "before.db", &[]);
    Run::of(&mut desk.command(&["scrub", "--yes"]), SECRET).ok();
    let is_clean = |home: &Home| {
        let files = ["s1", "s2"].map(|id| String::from_utf8(restored(home, id)).unwrap());
        !(files.concat() + &home.contents().concat()).contains(SECRET)
            && home.value("SELECT count(*) FROM originals") == "2"
    };

    import(&desk, &unscrubbed);
    import(&laptop, &backup(&desk, "some.db", &["--agent", "claude"]));
    assert!(is_clean(&desk) && is_clean(&laptop));
    laptop.output(&["repair", "--from", &unscrubbed]);
    assert!(is_clean(&laptop));
}

#[test]
fn a_version_that_a_rewrite_shortened_comes_along() {
    let (desk, laptop, mut claude) = (Home::new(), Home::new(), Claude::new("s1"));
    let result = "precious ".repeat(500);
    let lines = claude.prompt("one") + &claude.shell("cat", &result, true);
    for text in [lines.clone(), lines.replace(&result, "[cleared]")] {
        write(&claude.path(&laptop), text);
        laptop.sync();
    }
    import(&desk, &backup(&laptop, "copy.db", &[]));
    let versions = "SELECT size, pinned FROM originals ORDER BY version_at";
    assert_eq!((desk.rows(versions).len(), desk.rows(versions)), (2, laptop.rows(versions)));
    assert_eq!(desk.contents(), laptop.contents());
}

#[test]
fn of_two_branches_the_one_written_last_is_restored() {
    let (here, there, mut claude) = (Home::new(), Home::new(), Claude::new("s1"));
    let shared = claude.turn("shared");
    for (home, prompt, minutes) in [(&here, "here", 30), (&there, "there", 20)] {
        write(&claude.path(home), shared.clone() + &claude.turn(prompt));
        crate::support::age(&claude.path(home), std::time::Duration::from_secs(60 * minutes));
        home.sync();
    }
    import(&here, &backup(&there, "there.db", &[]));
    let path = claude.say(&here, "and more here");
    here.sync();
    let latest = fs::read(&path).unwrap();
    fs::remove_file(&path).unwrap();
    here.output(&["restore", "s1"]);
    assert!(fs::read(path).unwrap() == latest);
}
