//! What holds for every agent, checked on its fixtures.

use std::fs;
use std::path::Path;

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

fn fixtures_are_read_without_complaint(agent: &str) {
    let home = fixtures::synced(agent);
    assert_eq!(home.rows("SELECT DISTINCT agent FROM sessions"), [agent]);
    assert_ne!(home.rows("SELECT count(*) FROM messages WHERE role = 'user'"), ["0"]);
    assert_eq!(
        home.rows("SELECT detail FROM problems UNION SELECT failure FROM sightings WHERE failure NOT NULL"),
        [""; 0]
    );
}

/// Each file grows in turn, by steps that mostly end within a line.
fn pieces_give_the_same_rows_as_the_whole(agent: &str) {
    const PIECES: usize = 5;
    let (whole, mut files) = (fixtures::synced(agent), fixtures::files(agent));
    for order in ["by name", "in reverse"] {
        let home = Home::new();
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
        home.rows("SELECT CAST(path AS TEXT) FROM sightings f JOIN originals o ON o.id = f.original WHERE NOT kept");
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

/// JSON with its keys in falling order, spaces, and escapes for all that may be escaped.
fn respelled(value: &Value) -> String {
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
            format!("[ {} ]", items.iter().map(respelled).collect::<Vec<_>>().join(", "))
        }
        Value::Object(fields) => {
            let mut fields: Vec<_> =
                fields.iter().map(|(key, value)| format!("{}: {}", string(key), respelled(value))).collect();
            fields.sort_by(|a, b| b.cmp(a));
            format!("{{ {} }}", fields.join(", "))
        }
        other => other.to_string(),
    }
}

/// The file with each of its JSON values written anew.
fn rewritten(file: &File, write: fn(&Value) -> String) -> String {
    let again = |text: &str| serde_json::from_str(text).map_or(text.to_owned(), |value| write(&value));
    if file.has_extension("jsonl") {
        file.text.lines().map(|line| again(line) + "\n").collect()
    } else {
        again(&file.text)
    }
}

fn the_way_a_file_was_saved_changes_no_row(agent: &str) {
    type Save = fn(&File) -> String;
    let ways: [(&str, Save); 6] = [
        ("a byte-order mark", |file| format!("\u{feff}{}", file.text)),
        ("CRLF", |file| file.text.replace('\n', "\r\n")),
        ("blank lines", |file| format!("\n{}\n \n", file.text.replace("}\n", "}\n\n"))),
        ("no last newline", |file| file.text.trim_end().to_owned()),
        ("sorted keys and raw text", |file| rewritten(file, Value::to_string)),
        ("reversed keys and escapes", |file| rewritten(file, respelled)),
    ];
    let clean = fixtures::synced(agent);
    for (way, save) in ways {
        let home = Home::new();
        for file in fixtures::files(agent) {
            File { text: save(&file), path: file.path }.install(&home);
        }
        home.sync();
        assert_same_rows(&home, &clean, way);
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

macro_rules! for_agents {
    ($($agent:ident)*) => {$(
        mod $agent {
            for_agents!(@checks $agent:
                fixtures_are_read_without_complaint
                pieces_give_the_same_rows_as_the_whole
                a_second_sync_stores_nothing
                restored_files_give_the_same_rows
                the_way_a_file_was_saved_changes_no_row
            );
        }
    )*};
    (@checks $agent:ident: $($check:ident)*) => {$(
        #[test]
        fn $check() {
            super::$check(stringify!($agent));
        }
    )*};
}

for_agents!(claude codex gemini antigravity copilot cursor opencode pi qwen cline roo);
