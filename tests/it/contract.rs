//! Checks that every agent must pass, run on its fixtures.

use std::fs;
use std::path::Path;

use regex::Regex;
use serde_json::Value;

use crate::fixtures::{self, File};
use crate::support::{Home, Run, Views, write};

#[track_caller]
fn assert_same_rows(actual: &Home, expected: &Home, case: &str) {
    let (actual, expected) = (actual.contents(), expected.contents());
    let only_in = |one: &[String], other: &[String]| -> Vec<String> {
        one.iter().filter(|row| !other.contains(row)).cloned().collect()
    };
    assert!(
        actual == expected,
        "{case}\nunexpected: {:#?}\nmissing: {:#?}",
        only_in(&actual, &expected),
        only_in(&expected, &actual)
    );
}

fn is_in_the_table_of_agents(agent: &str) {
    let rows = include_str!("../../docs/reference/agents.md")
        .lines()
        .filter(|line| line.starts_with(&format!("| `{agent}` ")));
    assert_eq!(rows.count(), 1, "docs/reference/agents.md needs a row for {agent} in its table of agents");
}

fn fixtures_are_read_without_problems(agent: &str) {
    let home = fixtures::synced(agent);
    assert_eq!(home.rows("SELECT DISTINCT agent FROM sessions"), [agent]);
    assert_ne!(home.rows("SELECT count(*) FROM messages WHERE role = 'user'"), ["0"]);
    assert_eq!(
        home.rows("SELECT detail FROM problems UNION SELECT failure FROM file_states WHERE failure NOT NULL"),
        [""; 0]
    );
}

/// Writes each file in several appends, most of which end within a line.
fn incremental_syncs_give_the_same_rows_as_one_sync(agent: &str) {
    const PIECES: usize = 5;
    let (whole, mut files) = (fixtures::synced(agent), fixtures::files(agent));
    for order in ["by name", "in reverse"] {
        let home = fixtures::home_for(agent);
        for file in &files {
            if !file.has_extension("sql") {
                for piece in 1..PIECES {
                    write(&home.join(&file.path), &file.text.as_bytes()[..file.text.len() * piece / PIECES]);
                    home.sync();
                }
            }
            file.install(&home);
            home.sync();
        }
        assert_same_rows(&home, &whole, order);
        files.reverse();
    }
}

fn a_second_sync_stores_nothing(agent: &str) {
    let home = fixtures::synced(agent);
    let state = || (home.contents(), home.journal_length(), home.value("SELECT count(*) FROM chunks"));
    let before = state();
    home.sync();
    assert_eq!(state(), before);
    home.output(&["sync", "--full"]);
    assert_eq!(state(), before, "--full");
}

fn restored_files_give_the_same_rows(agent: &str) {
    let home = fixtures::synced(agent);
    // An index is about many sessions, so it is not kept.
    let indexes =
        home.rows("SELECT CAST(path AS TEXT) FROM file_states f JOIN originals o ON o.id = f.original WHERE NOT kept");
    for file in fixtures::files(agent) {
        let path = home.join(if file.has_extension("sql") { file.path.with_extension("") } else { file.path });
        if !indexes.iter().any(|index| path == *index) {
            fs::remove_file(path).unwrap();
        }
    }
    home.sync();
    for id in home.rows("SELECT id FROM sessions") {
        home.output(&["restore", &id]);
    }
    let archive = home.database();
    fs::remove_dir_all(archive.parent().unwrap()).unwrap();
    home.sync();
    assert_same_rows(&home, &fixtures::synced(agent), "restored");
}

/// JSON with keys in descending order, extra spaces, and every optional escape.
fn reformatted(value: &Value) -> String {
    let string = |text: &str| -> String {
        let escaped = |c: char| match c {
            '/' => "\\/".to_owned(),
            c if c.is_ascii() => c.to_string(),
            c => c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")).collect(),
        };
        Value::from(text).to_string().chars().map(escaped).collect()
    };
    match value {
        Value::String(text) => string(text),
        Value::Array(items) => {
            format!("[ {} ]", items.iter().map(reformatted).collect::<Vec<_>>().join(", "))
        }
        Value::Object(fields) => {
            let mut fields: Vec<_> =
                fields.iter().map(|(key, value)| format!("{}: {}", string(key), reformatted(value))).collect();
            fields.sort_by(|a, b| b.cmp(a));
            format!("{{ {} }}", fields.join(", "))
        }
        other => other.to_string(),
    }
}

/// The file's text, with each JSON value serialized again by `write`.
fn rewritten(file: &File, write: fn(&Value) -> String) -> String {
    let again = |text: &str| serde_json::from_str(text).map_or(text.to_owned(), |value| write(&value));
    if file.has_extension("jsonl") {
        file.text.lines().map(|line| again(line) + "\n").collect()
    } else {
        again(&file.text)
    }
}

fn formatting_does_not_change_the_rows(agent: &str) {
    type Save = fn(&File) -> String;
    let ways: [(&str, Save); 6] = [
        ("a byte-order mark", |file| format!("\u{feff}{}", file.text)),
        ("CRLF", |file| file.text.replace('\n', "\r\n")),
        ("blank lines", |file| format!("\n{}\n \n", file.text.replace("}\n", "}\n\n"))),
        ("no last newline", |file| file.text.trim_end().to_owned()),
        ("sorted keys and raw text", |file| rewritten(file, Value::to_string)),
        ("reversed keys and escapes", |file| rewritten(file, reformatted)),
    ];
    let clean = fixtures::synced(agent);
    for (way, save) in ways {
        let home = fixtures::home_for(agent);
        for file in fixtures::files(agent) {
            File { text: save(&file), path: file.path }.install(&home);
        }
        home.sync();
        assert_same_rows(&home, &clean, way);
    }
}

/// A home with the fixtures, in whose text each match of `pattern` is replaced.
fn synced_with(agent: &str, pattern: &str, replacement: &str) -> Home {
    let (home, pattern) = (fixtures::home_for(agent), Regex::new(pattern).unwrap());
    let mut is_changed = false;
    for File { path, text } in fixtures::files(agent) {
        is_changed |= pattern.is_match(&text);
        File { text: pattern.replace_all(&text, replacement).into(), path }.install(&home);
    }
    assert!(is_changed, "no fixture matches {pattern}");
    assert_eq!(home.sync()["damaged_lines"], 0, "{replacement}");
    home
}

/// This also covers JSON inside a string, where quotes are escaped. Aider is skipped because it has
/// no numbers in JSON.
#[test]
fn a_whole_number_may_be_a_string_or_a_float() {
    let rows = |home: Home| {
        let usage = home.rows("SELECT * FROM usage ORDER BY 1, 2, 3, 4, 5, 6, 7");
        (usage, home.rows("SELECT at, name, status, exit_code FROM all_tool_calls ORDER BY session_id, position"))
    };
    for agent in fixtures::agents().iter().filter(|agent| *agent != "aider") {
        let clean = rows(fixtures::synced(agent));
        for spelling in [r#"$1":$1"$2$1"$3"#, r#"$1":$2.0$3"#] {
            assert_eq!(rows(synced_with(agent, r#"(\\*)": ?(\d+)([,}\n])"#, spelling)), clean, "{agent}: {spelling}");
        }
    }
}

fn a_call_with_an_unparsable_argument_is_kept(agent: &str) {
    // Aider's model makes no calls.
    if agent == "aider" {
        return;
    }
    const INPUTS: &str = r#"("(?:input|args|arguments|rawInput|action|run_command)": ?\{)"|("(?:arguments|input|rawArgs|text)": ?"\{)(\\)""#;
    let rows = |home: Home| {
        let calls = home.rows("SELECT name, target, status, result FROM all_tool_calls ORDER BY session_id, position");
        (calls, home.rows("SELECT * FROM usage ORDER BY 1, 2, 3, 4, 5, 6, 7"))
    };
    let clean = rows(fixtures::synced(agent));
    for odd in ["1e999999", &("[".repeat(200) + &"]".repeat(200)), r#"$3"$3\ud83d$3""#] {
        assert_eq!(rows(synced_with(agent, INPUTS, &format!(r#"$1$2$3"odd$3":{odd},$3""#))), clean, "{odd}");
    }
}

const TOKEN: &str = "planted-login-token";

#[track_caller]
fn assert_token_is_not_stored(home: &Home) {
    assert!(!String::from_utf8_lossy(&fs::read(home.database()).unwrap()).contains(TOKEN));
    // The originals are compressed.
    for id in home.rows("SELECT id FROM sessions") {
        let restored = home.json(&["restore", &id, "--to", "out"]);
        for file in restored["files"].as_array().unwrap() {
            assert!(!fs::read_to_string(file["path"].as_str().unwrap()).unwrap().contains(TOKEN), "{file}");
        }
    }
}

/// The fixtures have it wherever the real files may have a credential.
#[test]
fn a_login_token_in_a_database_or_a_command_line_is_not_stored() {
    for agent in ["openclaw", "hermes", "goose", "crush", "aider"] {
        assert!(fixtures::files(agent).iter().any(|file| file.text.contains(TOKEN)));
        assert_token_is_not_stored(&fixtures::synced(agent));
    }
}

#[test]
fn a_token_in_the_settings_that_a_session_copies_is_not_stored() {
    let servers = format!(r#"{{"mail": {{"headers": {{"Authorization": "{TOKEN}"}}}}}}"#);
    let profile = format!(
        r#""agent_profile": {{"name": "plan", "overrides": {servers}}}, "config":{{"mcp_servers": [{servers}], "#
    );
    let llm = format!(r#""agent": {{"mcp_config": {servers}, "llm": {{"extra_headers": {servers}}}}}, "stats":"#);
    for (agent, name, field, planted) in
        [("vibe", "meta.json", r#""config":{"#, profile), ("openhands", "base_state.json", r#""stats":"#, llm)]
    {
        for is_torn in [false, true] {
            let home = fixtures::installed(agent);
            for file in fixtures::files(agent).iter().filter(|file| file.path.ends_with(name)) {
                let text = file
                    .text
                    .replace(field, &planted)
                    .replace(r#""alias""#, &format!(r#""api_key": "{TOKEN}", "alias""#));
                assert!(text.contains(TOKEN));
                write(&home.join(&file.path), &text[..text.len() - if is_torn { 9 } else { 0 }]);
            }
            home.sync();
            assert_token_is_not_stored(&home);
            if !is_torn {
                assert_eq!(home.contents(), fixtures::synced(agent).contents());
                // The agent's own file is no obstacle, although it differs.
                home.rows("SELECT id FROM sessions").iter().for_each(|id| drop(home.output(&["restore", id])));
            }
        }
    }
}

#[test]
fn roots_follow_variables_and_may_be_named_at_either_depth() {
    let cases = [
        ("claude", ".claude", "projects", Some(("CLAUDE_CONFIG_DIR", ""))),
        ("codex", ".codex", "sessions", Some(("CODEX_HOME", ""))),
        ("antigravity", ".gemini/antigravity-cli", "brain", None),
        ("opencode", ".local/share/opencode", "", Some(("OPENCODE_DB", "opencode.db"))),
    ];
    for (agent, usual, transcripts, variable) in cases {
        let home = fixtures::installed(agent);
        let moved = home.join("moved");
        fs::rename(home.join(usual), &moved).unwrap();
        let named = |folder: &Path| home.command(&["sync", "--root", &format!("{agent}={}", folder.display())]);
        let mut commands = vec![named(&moved), named(&moved.join(transcripts))];
        if let Some((variable, file)) = variable {
            let mut command = home.command(&["sync"]);
            command.env(variable, moved.join(file));
            commands.push(command);
        }
        let prompts = fixtures::synced(agent).prompts();
        for mut command in commands {
            Run::of(&mut command, "").ok();
            assert_eq!(home.prompts()[..2], prompts[..2], "{command:?}");
            fs::remove_dir_all(home.database().parent().unwrap()).unwrap();
        }
    }
}

/// Makes a test of each check, which runs it for every agent.
macro_rules! for_every_agent {
    ($($check:ident)*) => {
        mod every_agent {$(
            #[test]
            fn $check() {
                for agent in crate::fixtures::agents() {
                    println!("checking {agent}");
                    super::$check(&agent);
                }
            }
        )*}
    };
}

for_every_agent! {
    is_in_the_table_of_agents
    fixtures_are_read_without_problems
    incremental_syncs_give_the_same_rows_as_one_sync
    a_second_sync_stores_nothing
    restored_files_give_the_same_rows
    formatting_does_not_change_the_rows
    a_call_with_an_unparsable_argument_is_kept
}
