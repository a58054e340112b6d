//! Which rows are pushed, and with what values.

use std::fs;

use serde_json::json;

use super::server::server;
use super::{counts, home_with};
use crate::fixtures;
use crate::support::{Claude, Codex, Home, Views, append, split_last_line, write};

fn in_project(id: &str, cwd: &str) -> Claude {
    let mut session = Claude::new(id);
    session.cwd = cwd.to_owned();
    session
}

#[test]
fn the_views_match_the_archive_and_use_native_types() {
    let (server, (home, _)) = (server!(), home_with("a", "it's \\ \"naïve\"\t😀\n'); DROP TABLE x"));
    let mut codex = Codex::new(1);
    append(&codex.path(&home), codex.header() + &codex.turn("add a test"));

    assert_eq!(counts(&server.push(&home)), [2, 4, 1, 3]);
    server.assert_mirrors(&home);
    assert_eq!(
        server.value("SELECT pg_typeof(at), input ->> 'command', machine FROM tool_calls"),
        format!("timestamp with time zone|make|{}", home.value("SELECT id FROM archive"))
    );
}

#[test]
fn later_pushes_send_only_what_changed() {
    let (server, (home, mut session)) = (server!(), home_with("a", "one"));
    Claude::new("b").say(&home, "other");
    server.push(&home);
    assert_eq!(counts(&server.push(&home)), [0; 4]);
    assert!(home.output(&["push", &server.url()]).contains("nothing new"));

    let lines = session.prompt("two") + &session.shell("ls", "src", true);
    let (before, result) = split_last_line(&lines);
    append(&session.path(&home), before);
    assert_eq!(counts(&server.push(&home)), [1, 1, 1, 1]);
    assert_eq!(server.value("SELECT count(*) FROM tool_calls WHERE status = 'pending'"), "1");

    append(&session.path(&home), result);
    assert_eq!(counts(&server.push(&home)), [1, 0, 1, 0]);
    fs::remove_file(session.path(&home)).unwrap();
    assert_eq!(counts(&server.push(&home)), [1, 0, 0, 0]);
    server.assert_mirrors(&home);
}

#[test]
fn shared_rows_change_owner_when_a_parent_is_added_and_forgotten() {
    let (server, home) = (server!(), Home::new());
    let mut parent = Claude::new("parent");
    let shared = parent.turn("shared");
    let mut fork = parent.fork("fork");
    let own = parent.turn("parent's own");
    fork.now = parent.now;
    let copied = fork.replay(&parent, &shared);
    write(&fork.path(&home), copied + &fork.turn("fork's own"));
    let owner = "SELECT session_id FROM messages WHERE text = 'shared'";
    server.push(&home);
    assert_eq!(server.value(owner), "fork");

    write(&parent.path(&home), shared + &own);
    server.push(&home);
    assert_eq!(server.value(owner), "parent");
    server.assert_mirrors(&home);

    home.output(&["forget", "parent", "--yes"]);
    server.push(&home);
    assert_eq!(server.value(owner), "fork");
    server.assert_mirrors(&home);
}

#[test]
fn forget_removes_the_session_from_the_server_and_resends_no_other() {
    let (server, (home, _)) = (server!(), home_with("a", "stays"));
    home.sync();
    Claude::new("b").say(&home, "goes");
    server.push(&home);

    home.output(&["forget", "b", "--yes"]);
    Claude::new("c").say(&home, "comes");
    let summary = server.push(&home);
    assert_eq!((counts(&summary), &summary["removed_sessions"]), ([1, 2, 1, 2], &json!(1)));
    assert_eq!(server.value("SELECT count(*) FROM step_rows WHERE text = 'goes'"), "0");

    home.output(&["forget", "b", "--undo"]);
    home.output(&["forget", "c", "--yes"]);
    home.output(&["forget", "c", "--undo"]);
    server.push(&home);
    assert_eq!(server.prompts(), ["stays", "goes", "comes"]);
    server.assert_mirrors(&home);
}

#[test]
fn text_and_times_that_postgres_cannot_hold_are_cleaned() {
    let (server, home, mut session) = (server!(), Home::new(), Claude::new("a"));
    let input = json!({"k\0ey": "v\0", "escaped": "\\u0000", "both": "\\\0"});
    let lines = session.prompt("ti\0tle") + &session.call("Odd\0", input, "out\0put", true);
    session.now = "-005000-01-01T00:00:00Z".parse().unwrap();
    write(&session.path(&home), lines + &session.prompt("ancient"));
    let title = json!({"type": "custom-title", "customTitle": "ti\0tle", "sessionId": "a"});
    append(&session.path(&home), format!("{title}\n"));

    assert_eq!(server.push(&home)["refused_rows"], 0);
    assert_eq!(server.value("SELECT title FROM sessions"), "ti tle");
    assert_eq!(server.prompts(), ["ti\u{fffd}tle", "ancient"]);
    assert_eq!(
        server.value("SELECT result, input ->> 'k\u{fffd}ey', input ->> 'escaped', input ->> 'both' FROM tool_calls"),
        "out\u{fffd}put|v\u{fffd}|\\u0000|\\\u{fffd}"
    );
}

#[test]
fn a_refused_row_is_reported_and_does_not_block_others() {
    let (server, (home, mut session)) = (server!(), home_with("a", "one"));
    server.push(&home);
    server.run("ALTER TABLE step_rows ADD CONSTRAINT polite CHECK (text <> 'rude')");
    server.run("ALTER TABLE session_rows ADD CHECK (title <> 'rude')");
    session.say(&home, "rude");
    session.say(&home, "three");
    Claude::new("b").say(&home, "rude");

    let run = home.run(&["push", &server.url()]);
    assert!(run.stderr.contains("refused a step row of a") && run.stderr.contains("polite"));
    assert!(!run.stderr.contains("rude"), "{run:?}");
    run.ok();
    assert_eq!(server.prompts(), ["one", "three"]);
    assert_eq!(server.value("SELECT count(*) FROM usage"), "8");
    assert_eq!(
        server.rows("SELECT session_id, kind FROM refused_rows ORDER BY 1, 2"),
        ["a|step", "b|session", "b|step"]
    );
    assert!(home.output(&["status"]).contains("3 rows refused"));

    server.run("ALTER TABLE step_rows DROP CONSTRAINT polite");
    server.run("ALTER TABLE session_rows DROP CONSTRAINT session_rows_title_check");
    let summary = server.push(&home);
    assert_eq!((counts(&summary), &summary["refused_rows"]), ([1, 2, 0, 0], &json!(0)));
    server.assert_mirrors(&home);
}

#[test]
fn secrets_are_masked_unless_the_settings_or_a_flag_say_otherwise() {
    let secret = format!("ghp_{}", "a1B2c3D4e5F6".repeat(3));
    let (server, (home, mut session)) = (server!(), home_with("a", &format!("use {secret}")));
    append(&session.path(&home), session.shell(&format!("gh auth {secret}"), &secret, true));
    let leaks = format!(
        "SELECT count(*) FROM (SELECT s::text FROM step_rows s UNION ALL SELECT s::text FROM session_rows s) every (line)
         WHERE line LIKE '%{secret}%'"
    );

    server.push(&home);
    assert_eq!(server.prompts(), ["use [REDACTED]"]);
    assert_eq!(server.value(&leaks), "0");

    home.settings("[push]\nmask_secrets = false");
    server.push(&home);
    server.assert_mirrors(&home);
    assert_eq!(server.value(&leaks), "3");

    home.settings("");
    server.push(&home);
    assert_eq!(server.value(&leaks), "0");
    assert_eq!(server.value("SELECT count(*) FROM tool_calls"), "2");

    home.output(&["push", "--reveal", &server.url()]);
    assert_eq!(server.value(&leaks), "3");

    // The same rows, as if older rules had missed the secret.
    server.run("UPDATE cursors SET masked = true, surveyed_for = 1; UPDATE copies SET rules = rules - 1");
    server.push(&home);
    assert_eq!(server.value(&leaks), "0");
}

#[test]
fn the_server_holds_only_the_selected_projects() {
    let (server, home) = (server!(), Home::new());
    let (mut shop, mut diary) = (in_project("a", "/work/shop"), in_project("b", "/me/diary"));
    shop.say(&home, "shop");
    diary.say(&home, "diary");
    let mut subagent = in_project("b", "/work/elsewhere");
    let task = subagent.prompt("tidy it").replacen('{', r#"{"isSidechain":true,"agentId":"x","#, 1);
    let file = diary.path(&home).with_extension("").join("subagents/agent-x.jsonl");
    write(&file, task.replace("b-1", "x-1"));
    let projects = || server.rows("SELECT project FROM sessions ORDER BY 1");

    home.settings("[push]\nexclude_projects = 'diary'");
    server.push(&home);
    diary.say(&home, "more");
    assert_eq!(counts(&server.push(&home)), [0; 4]);
    assert_eq!(projects(), ["shop"]);

    home.settings("[push]\ninclude_projects = ['/me']");
    assert_eq!(server.push(&home)["removed_sessions"], 1);
    assert_eq!(projects(), ["diary", "diary"]);

    home.settings("");
    assert_eq!(counts(&server.push(&home)), [1, 2, 1, 2]);
    server.assert_mirrors(&home);

    home.settings("exclude_projects = ['shop']");
    server.push(&home);
    assert_eq!(server.prompts(), ["diary", "more"]);
}

#[test]
fn a_renamed_project_is_sent_again_and_filters_match_its_old_name_in_any_case() {
    let (server, home) = (server!(), Home::new());
    in_project("a", "/work/shop").say(&home, "shop");
    in_project("b", "/me/Diary").say(&home, "diary");
    in_project("c", r"C:\Clients\acme").say(&home, "acme");
    let push = |settings: &str| {
        home.settings(settings);
        server.push(&home);
        server.rows("SELECT project FROM sessions ORDER BY lower(project)")
    };
    assert_eq!(push(""), ["acme", "Diary", "shop"]);
    let names = "[projects]\n'/work' = 'store'\n'/me' = 'notes'\n[push]\n";
    assert_eq!(push(names), ["acme", "notes", "store"]);
    assert_eq!(push(&format!(r"{names}exclude_projects = ['diary', 'c:\clients']")), ["store"]);
    assert_eq!(push(&format!("{names}include_projects = ['NOTES', 'c:/clients']")), ["acme", "notes"]);
}

#[test]
fn a_session_whose_project_becomes_known_is_sent_whole_or_removed() {
    let (server, home, mut session) = (server!(), Home::new(), Claude::new("a"));
    write(&session.path(&home), session.prompt("early").replace(r#""cwd":"/work/shop","#, ""));
    let push = |filter: &str| {
        home.settings(&format!("[push]\nschema = '{filter}'\n{filter}_projects = 'shop'"));
        server.push(&home);
        server.value(&format!("SELECT count(*) FROM \"{filter}\".messages"))
    };
    assert_eq!([push("include"), push("exclude")], ["0", "1"]);
    session.say(&home, "late");
    assert_eq!([push("include"), push("exclude")], ["3", "0"]);
}

#[test]
fn every_agent_is_mirrored_as_its_files_grow() {
    let (server, home, mut random) = (server!(), Home::new(), fastrand::Rng::with_seed(9));
    home.settings("[push]\nmask_secrets = false");
    let agents = "claude codex gemini antigravity copilot cursor opencode pi qwen cline roo";
    let files: Vec<_> = agents.split(' ').flat_map(fixtures::files).collect();
    let mut steps = vec![Vec::new(); 12];
    for file in &files {
        let lines: Vec<_> = match file.has_extension("jsonl") {
            true => file.text.split_inclusive('\n').map(Some).collect(),
            false => vec![None],
        };
        let first = random.usize(..steps.len());
        let mut when: Vec<_> = lines.iter().map(|_| random.usize(first..steps.len())).collect();
        when.sort();
        when.into_iter().zip(lines).for_each(|(step, line)| steps[step].push((file, line)));
    }
    for step in steps {
        for (file, line) in step {
            match line {
                Some(line) => append(&home.join(&file.path), line),
                None => file.install(&home),
            }
        }
        let run = home.run(&["push", &server.url()]);
        assert!(run.code == 0 && !run.stderr.contains("restored"), "{run:?}");
        server.assert_mirrors(&home);
    }
    assert_eq!(server.value("SELECT count(DISTINCT agent) FROM sessions"), "11");
    assert_ne!(server.value("SELECT count(*) FROM step_rows WHERE withdrawn"), "0");
}
