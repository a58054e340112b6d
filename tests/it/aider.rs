//! What Aider's history yields, and how it is found.

use std::fs;

use crate::fixtures;
use crate::support::{Claude, Home, Views, append, write};

const HISTORY: &str = "code/quilt/.aider.chat.history.md";
const PROMPTS: &str = "SELECT text FROM messages m JOIN sessions s ON s.id = session_id
                       WHERE role = 'user' AND agent = 'aider' ORDER BY at, position";
const ALL: [&str; 3] = ["Rename the patch\nand add a border", "Again", "Hem it"];

#[test]
fn each_run_is_a_session_in_which_a_reply_may_have_headings_and_quotes() {
    let home = fixtures::synced("aider");
    assert_eq!(home.rows(PROMPTS), ALL);
    assert_eq!(
        home.rows("SELECT project, started_at FROM sessions ORDER BY 2"),
        ["quilt|2026-03-02T09:00:00.000Z", "quilt|2026-03-02T10:00:00.000Z"]
    );
    assert_eq!(
        home.rows("SELECT role, substr(text, 1, 19) FROM messages WHERE at < '2026-03-02T10' ORDER BY position")[1..5],
        [
            "thinking|Two files.",
            "assistant|#### Plan\n> A quote",
            "system|Tokens: 2.5k sent, ",
            "command|/model gpt-5-mini"
        ]
    );
    assert_eq!(
        home.rows(
            "SELECT model, input_tokens, output_tokens, cache_read_tokens, cache_write_tokens FROM usage ORDER BY at"
        ),
        ["gpt-5|1000|61|1000|500", "gpt-5|12000|9|NULL|NULL"]
    );
    assert_eq!(home.value("SELECT count(*) FROM all_messages WHERE text LIKE '%api-key%'"), "0");
}

#[test]
fn each_applied_edit_has_its_part_of_the_reply() {
    assert_eq!(
        fixtures::synced("aider")
            .rows("SELECT substr(path, instr(path, 'quilt/')), operation, added, removed FROM edits ORDER BY 1"),
        ["quilt/border.txt|create|1|0", "quilt/hem.txt|create|1|0", "quilt/patch.txt|change|1|1"]
    );
}

#[test]
fn a_history_without_trailing_spaces_keeps_its_tokens_and_edits() {
    let (home, clean) = (fixtures::installed("aider"), fixtures::synced("aider"));
    let text = fs::read_to_string(home.join(HISTORY)).unwrap();
    write(&home.join(HISTORY), text.replace("  \n", "\n").replace("#### Plan\n> A quote\n", ""));
    home.sync();
    assert_eq!(home.rows(PROMPTS), ALL);
    for query in ["SELECT * FROM usage ORDER BY at", "SELECT input FROM tool_calls ORDER BY 1"] {
        assert_eq!(home.rows(query), clean.rows(query));
    }
}

#[test]
fn a_renamed_project_counts_once() {
    let home = fixtures::synced("aider");
    fs::rename(home.join("code/quilt"), home.join("code/blanket")).unwrap();
    home.sync();
    assert_eq!(home.rows(PROMPTS), ALL);
    assert_eq!(home.value("SELECT count(*) FROM usage"), "2");
    assert_eq!(home.rows("SELECT project, on_disk FROM sessions"), ["blanket|1"; 2]);
}

#[test]
fn runs_of_one_second_in_folders_of_one_name_are_two_sessions() {
    let home = fixtures::home_for("aider");
    let history = |owner| home.join(format!("code/{owner}/app/.aider.chat.history.md"));
    // A sync may see a run at any stage.
    for piece in [
        "\n# aider chat started at 2026-03-02 09:00:00\n\n",
        "> Aider v0.86.2  \n\n",
        "#### Help ",
        "OWNER  \n",
        "\nDone.\n",
    ] {
        for owner in ["ann", "bo"] {
            append(&history(owner), piece.replace("OWNER", owner));
        }
        home.sync();
    }
    assert_eq!(home.rows("SELECT title FROM sessions ORDER BY cwd"), ["Help ann", "Help bo"]);
    assert_eq!(home.value("SELECT count(*) FROM messages"), "4");
}

/// A home without settings, in which a session of Claude Code names the project.
fn named_by_a_session() -> Home {
    let home = fixtures::installed("aider");
    home.settings("");
    let mut visit = Claude::new("visit");
    visit.cwd = home.join("code/quilt").display().to_string();
    visit.say(&home, "Look around");
    home
}

#[test]
fn a_project_that_another_session_names_is_read_by_the_same_sync() {
    let home = named_by_a_session();
    home.sync();
    assert_eq!(home.rows(PROMPTS), ALL);
}

#[test]
fn a_project_is_followed_without_a_watch() {
    let home = named_by_a_session();
    let _daemon = home.watch(&["--interval", "0.2"]);
    home.wait_for_rows(PROMPTS, &ALL);
    append(&home.join(HISTORY), "\n#### Iron it  \n");
    home.wait_for_rows(PROMPTS, &[&ALL[..], &["Iron it"]].concat());
    let polled = &home.json(&["status"])["daemon"]["polled"];
    assert_eq!(
        (&polled[0]["path"], &polled[0]["cause"]),
        (&home.join("code/quilt").to_str().into(), &"checkout".into())
    );
}

#[test]
fn a_search_below_a_root_does_not_enter_checkouts() {
    let home = fixtures::installed("aider");
    let text = fs::read_to_string(home.join(HISTORY)).unwrap().replace("2026", "2025");
    write(&home.join("code/quilt/.git/HEAD"), "");
    write(&home.join("code/quilt/examples/.aider.chat.history.md"), text);
    home.sync();
    assert_eq!(home.rows(PROMPTS), ALL);
}

#[test]
fn one_run_can_be_forgotten_while_the_file_grows() {
    let home = fixtures::synced("aider");
    home.output(&["forget", "--yes", &home.value("SELECT id FROM sessions ORDER BY started_at LIMIT 1")]);
    append(&home.join(HISTORY), "\n#### Iron it  \n");
    home.sync();
    assert_eq!(home.rows(PROMPTS), ["Hem it", "Iron it"]);
}
