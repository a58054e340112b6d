//! `sessions`, `show` and `sql`, and the behaviour that all reading commands share.

use std::fs;
use std::io::Read;
use std::process::Stdio;

use nix::sys::signal::Signal;
use serde_json::json;

use crate::support::{Claude, Codex, Home, Run, Views, append, write};

#[test]
fn without_agent_folders_commands_say_how_to_add_one_and_the_status_lists_the_paths_tried() {
    for command in [&["sync"][..], &["sessions"], &["show", "last"], &["search", "cart"], &["usage"]] {
        let message = Home::new().run(command).stderr;
        assert!(
            message.contains("~/.claude/projects") && message.contains("--root AGENT=DIR"),
            "{command:?}: {message}"
        );
        assert!(!message.contains("~/.qwen"), "{message}");
    }
    assert!(Home::new().output(&["status", "--full"]).contains("~/.qwen/projects"));
}

#[test]
fn a_reading_command_syncs_first_unless_told_not_to() {
    let (home, mut claude) = (Home::new(), Claude::new("s1"));
    claude.say(&home, "one");
    assert!(home.output(&["show", "last"]).contains("one"));

    claude.say(&home, "two");
    fs::copy(home.database(), home.join("backup.db")).unwrap();
    for flags in [&["--no-sync"][..], &["--db", "backup.db"]] {
        assert!(!home.output(&[&["show", "last"], flags].concat()).contains("two"));
    }
    assert!(home.run(&["sessions", "--db", "typo.db"]).fails(1).contains("no archive here"));
    assert!(!home.join("typo.db").exists());
}

#[test]
fn sessions_are_listed_newest_first_and_filtered() {
    let (home, mut codex) = (Home::new(), Codex::new(1));
    write(&codex.path(&home), codex.clone().header() + &codex.turn("by codex"));
    Claude { now: "2026-04-01T00:00:00Z".parse().unwrap(), ..Claude::new("s1") }.say(&home, "by claude");
    let titles = |flags: &[&str]| {
        home.json_lines(&[&["sessions"], flags].concat())
            .iter()
            .map(|session| session["title"].clone())
            .collect::<Vec<_>>()
    };

    assert_eq!(titles(&[]), ["by claude", "by codex"]);
    for flags in [
        ["--limit", "1"],
        ["--agent", "claude"],
        ["--project", "shop"],
        ["--project", "/work/shop"],
        ["--since", "2026-03-03"],
    ] {
        assert_eq!(titles(&flags), ["by claude"], "{flags:?}");
    }
    assert_eq!(titles(&["--until", "2026-03-02"]), ["by codex"]);
    let first = home.json(&["sessions", "--limit", "1"]);
    assert_eq!(
        [&first["updated_at"], &first["prompts"], &first["total_tokens"]],
        [&json!("2026-04-01T00:00:04.000Z"), &json!(1), &json!(30)]
    );
    assert!(home.run(&["sessions", "--agent", "clod"]).fails(2).contains("claude, codex"));
}

#[test]
fn a_session_is_named_by_its_full_id_a_unique_prefix_or_last() {
    let home = Home::new();
    for id in ["abc", "abcd-1", "abcd-2"] {
        Claude::new(id).say(&home, id);
    }
    write(
        &home.join(".claude/projects/-p/abcd-2/subagents/agent-a1.jsonl"),
        Claude { now: jiff::Timestamp::now(), ..Claude::new("sub") }.turn("task"),
    );
    let shown = |id| home.json_lines(&["show", id])[0]["text"].clone();
    assert_eq!([shown("abc"), shown("abcd-2"), shown("a1")], ["abc", "abcd-2", "task"]);
    assert_ne!(shown("last"), "task", "`last` is a person's session");
    assert!(home.run(&["show", "abcd"]).fails(1).contains("abcd-1 and abcd-2"));
    for unknown in ["nope", "%", ""] {
        assert!(home.run(&["show", unknown]).fails(1).contains("no session"));
    }
}

#[test]
fn show_gives_prose_and_outcomes_and_full_gives_whole_results() {
    let (home, mut claude) = (Home::new(), Claude::new("s1"));
    let long: String = (0..500).map(|line| format!("line {line}\n")).collect();
    let text = claude.prompt("Fix the cart")
        + &claude.shell("cat log", &long, true)
        + &claude.shell("make", "Exit code 2\nno rule", false)
        + &claude.reply("It fails.");
    write(&claude.path(&home), text);
    let expected = "\
Fix the cart
claude · s1 · /work/shop · main
2026-03-02 09:00 · 5.0s · 1 turn · <$0.01 · claude-sonnet-4-5
Resume with: wakelog resume s1

── turn 1 · 2026-03-02 09:00 ───────────────────────────────────────────
  1 › Fix the cart

  2 ✓ Bash cat log
  3 ✗ Bash make (exit 2)
      no rule

  4 • It fails.
";
    assert_eq!(home.output(&["show", "s1"]), expected);

    fs::remove_file(claude.path(&home)).unwrap();
    assert!(home.output(&["show", "s1", "--full"]).contains("line 250\n"));
    assert_eq!(home.json_lines(&["show", "s1", "--full"])[1]["result"], long);
    let around: Vec<_> = home
        .json_lines(&["show", "s1", "--around", "4", "-C", "1"])
        .iter()
        .map(|step| step["position"].clone())
        .collect();
    assert_eq!(around, [3, 4]);
    assert!(home.run(&["show", "s1", "--around", "9"]).fails(2).contains("last position is 4"));
}

#[test]
fn follow_prints_new_steps_with_or_without_a_daemon() {
    for with_daemon in [false, true] {
        let (home, mut claude) = (Home::new(), Claude::new("s1"));
        claude.say(&home, "one");
        home.sync();
        let daemon = with_daemon.then(|| home.watch(&[]));
        let follower = home.spawn(&["show", "s1", "--follow"]);
        follower.wait_for_stdout("› one");
        claude.say(&home, "two");
        follower.wait_for_stdout("› two");
        drop(daemon);
        claude.say(&home, "three");
        follower.wait_for_stdout("› three");
        assert_eq!(follower.stop().ok().matches('›').count(), 3);
    }
}

#[test]
fn control_characters_never_reach_the_terminal() {
    let (home, mut claude) = (Home::new(), Claude { cwd: "/work/\u{1b}[2J".to_owned(), ..Claude::new("s\u{7}1") });
    let nasty = "a\u{1b}]0;title\u{7}\u{9b}31m\r\u{7f}\0b";
    write(
        &claude.path(&home),
        claude.clone().prompt(nasty) + &claude.fork("x").call(nasty, json!({nasty: nasty}), nasty, false),
    );
    append(&claude.path(&home), format!("{}\n", json!({"type": nasty})) + &claude.reply(nasty));
    let commands = [
        &["sync", "-v"][..],
        &["sessions"],
        &["status"],
        &["show", "last"],
        &["show", "last", "--full"],
        &["sql", "SELECT * FROM messages"],
        &["restore", "last"],
        &["show", nasty.trim_end_matches("\0b")],
    ];
    for command in commands.into_iter().flat_map(|command| [command.to_vec(), [command, &["--json"]].concat()]) {
        let Run { stdout, stderr, .. } = home.run(&command);
        let printed = stdout + &stderr;
        assert!(
            !printed.is_empty()
                && !printed.contains(|character: char| character.is_control() && !"\n\t".contains(character)),
            "{command:?}: {printed:?}"
        );
    }
    assert_eq!(home.json_lines(&["show", "last"])[0]["text"], nasty);
}

#[test]
fn colour_is_off_in_a_pipe_and_obeys_clicolor_force_and_no_color() {
    let home = Home::new();
    Claude::new("s1").say(&home, "one");
    let is_coloured = |variables: &[(&str, &str)]| {
        Run::of(home.command(&["show", "s1"]).envs(variables.iter().copied()), "").ok().contains('\u{1b}')
    };
    assert!(is_coloured(&[("CLICOLOR_FORCE", "1")]));
    assert!(!is_coloured(&[("CLICOLOR_FORCE", "1"), ("NO_COLOR", "1")]));
    assert!(!is_coloured(&[]));
}

#[test]
fn a_closed_pipe_is_success() {
    let home = Home::new();
    Claude::new("s1").say(&home, "one");
    let endless =
        "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT printf('%1000000d', i) FROM n";
    let mut child = home.command(&["sql", endless]).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdout.take().unwrap().read_exact(&mut [0; 10]).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
}

#[test]
fn sql_is_read_only() {
    let home = Home::new();
    Claude::new("s1").say(&home, "two\nlines");
    let query = "SELECT text, model, position FROM messages LIMIT 1";
    assert_eq!(home.output(&["sql", query]), "text\tmodel\tposition\ntwo\\nlines\tNULL\t1\n");
    assert_eq!(home.json(&["sql", query]), json!({"text": "two\nlines", "model": null, "position": 1}));
    assert_eq!(home.json_lines(&["sql", "PRAGMA table_info(usage)"])[0]["name"], "session_id");

    for write in [
        "DELETE FROM steps",
        "DROP VIEW usage",
        "PRAGMA user_version = 9",
        "PRAGMA query_only = 0",
        "ATTACH 'new.db' AS new",
        "VACUUM INTO 'new.db'",
        "SELECT 1; DELETE FROM steps",
    ] {
        home.run(&["sql", write]).fails(1);
    }
    assert!(home.prompts().len() == 1 && !home.join("new.db").exists());
    assert!(home.run(&["sql", "SELECT * FROM session"]).fails(1).contains("the views are sessions"));
}

#[test]
fn sql_names_every_column_once_even_if_there_is_no_row() {
    let home = Home::new();
    let query = r#"SELECT 1 AS id, 2 AS id, 3 AS "id:1", 4 AS id"#;
    assert_eq!(home.output(&["sql", query, "--json"]), "{\"id\":1,\"id:2\":2,\"id:1\":3,\"id:3\":4}\n");
    assert_eq!(home.output(&["sql", "SELECT id, title FROM sessions"]), "id\ttitle\n");
}

#[test]
fn reading_commands_do_not_turn_an_empty_file_into_an_archive() {
    let home = Home::new();
    write(&home.join("empty.db"), "");
    rusqlite::Connection::open(home.join("blank.db")).unwrap().execute_batch("VACUUM").unwrap();
    for file in ["empty.db", "blank.db"] {
        let before = fs::read(home.join(file)).unwrap();
        for command in ["sessions", "status", "verify", "mcp", "feed"] {
            assert!(home.run(&[command, "--db", file]).fails(1).contains("empty, not a wakelog archive"));
        }
        assert!(fs::read(home.join(file)).unwrap() == before);
        home.output(&["sync", "--db", file]);
        home.output(&["sessions", "--db", file]);
    }
    assert!(home.run(&["sessions", "--db", "."]).fails(1).contains("this is a folder"));
}

#[test]
fn a_follower_exits_0_on_a_signal_during_its_first_sync() {
    let (home, mut claude) = (Home::new(), Claude::new("s1"));
    claude.say(&home, "one");
    home.sync();
    claude.say(&home, "two");
    let writer = rusqlite::Connection::open(home.database()).unwrap();
    writer.execute_batch("BEGIN IMMEDIATE").unwrap();
    for (command, signal, code) in [
        (&["show", "s1", "--follow"][..], Signal::SIGINT, 0),
        (&["feed", "--follow"], Signal::SIGTERM, 0),
        (&["pairs", "--follow"], Signal::SIGINT, 0),
        (&["monitor", "s1"], Signal::SIGTERM, 0),
        (&["feed"], Signal::SIGTERM, -1),
    ] {
        let process = home.spawn(&[command, &["-v"]].concat());
        process.wait_for_log("1 new or changed");
        process.signal(signal);
        assert_eq!(process.finish().code, code, "{command:?}");
    }
    drop(writer);
    home.sync();
    assert_eq!(home.prompts(), ["one", "two"]);
}

#[test]
fn a_password_in_a_misplaced_argument_is_not_echoed() {
    let home = Home::new();
    for secret in ["postgres://ann:sw0rd,f/i@sh@db/team", "postgres://db/team?password=sw0rd", "PASSWORD = \"sw0rd\""] {
        for command in [&[][..], &["sync"], &["push", "one"], &["sessions", "--agent"], &["show"]] {
            let Run { code, stdout, stderr } = home.run(&[command, &[secret]].concat());
            assert!(!(stdout + &stderr).contains("sw0rd"), "{stderr}");
            assert!(code != 0, "{command:?}");
        }
    }
    let message = home.run(&["sync", "postgres://ann:sw0rd@db/team"]).fails(2);
    assert!(message.contains("unexpected argument 'postgres://ann:[REDACTED]@db/team'"), "{message}");
    assert!(!home.run(&["sync", "--db", "postgres://ann:sw0rd@db/team"]).fails(2).contains("sw0rd"));
}

#[test]
fn a_step_has_the_same_fields_as_its_event() {
    let home = Home::new();
    Claude::new("s1").say(&home, "one");
    let events = home.json_lines(&["feed", "--kind", "message,tool_call"]);
    let steps = home.json_lines(&["show", "s1"]);
    assert_eq!(steps.len(), 3);
    for step in steps {
        let event = events.iter().find(|event| event["position"] == step["position"]).unwrap();
        // An event of a call has the time of its result.
        for (field, value) in
            step.as_object().unwrap().iter().filter(|(field, _)| !matches!(field.as_str(), "inherited" | "at"))
        {
            assert_eq!(event.get(field), Some(value), "{field}");
        }
    }
}

#[test]
fn sync_counts_a_file_once_however_often_it_reads_it() {
    let home = Home::new();
    crate::fixtures::files("opencode").iter().for_each(|file| file.install(&home));
    let message = home.output(&["sync"]);
    assert!(message.starts_with("Checked 1 file in ") && message.matches("file").count() == 1, "{message}");
}

#[test]
fn a_long_title_ends_with_a_whole_word_unless_that_is_a_long_one() {
    let home = Home::new();
    let (words, address) = ("checkout ".repeat(20), format!("see https://example.com/{}", "a".repeat(100)));
    Claude::new("s1").say(&home, &words);
    Claude::new("s2").say(&home, &format!("please {address} and fix it"));
    home.sync();
    let titles = [format!("{}…", words[..99].trim_end()), format!("please {}…", &address[..93])];
    assert_eq!(home.rows("SELECT title FROM sessions ORDER BY id"), titles);
}

#[test]
fn every_command_that_takes_a_project_suggests_the_one_that_was_meant() {
    let home = Home::new();
    Claude::new("s1").say(&home, "one");
    for command in [&["waste"][..], &["restore"], &["forget"], &["backup", "copy.db"]] {
        let said = home.run(&[command, &["--project", "shopp"]].concat()).stderr;
        assert!(said.contains("Did you mean `shop`?"), "{command:?}: {said}");
    }
}

#[test]
fn a_mistake_in_a_request_is_said_without_the_path_of_the_archive() {
    let home = Home::new();
    Claude::new("s1").say(&home, "one");
    assert!(home.run(&["show", "zz"]).fails(1).starts_with("wakelog: no session has an id"));
    assert!(home.run(&["sql", "DELETE FROM sessions"]).fails(1).starts_with("wakelog: `sql` only reads"));
    assert!(home.run(&["backup", "none/copy.db"]).fails(1).contains("its folder does not exist"));
}

#[test]
fn a_command_that_is_offered_quotes_the_id() {
    let (home, mut claude) = (Home::new(), Claude::new("a;b"));
    let failure = |claude: &mut Claude| claude.shell("make", "error: no rule", false);
    let lines = claude.prompt("Build it") + &(0..4).map(|_| failure(&mut claude)).collect::<String>();
    write(&claude.path(&home), lines);
    let waste = home.output(&["waste", "last"]);
    assert!(waste.contains("wakelog show 'a;b' --around"), "{waste}");
}
