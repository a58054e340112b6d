//! Sync never destroys: whatever a transcript once held can be restored until it is forgotten or scrubbed.

use std::fs;

use serde_json::Value;

use crate::support::{Claude, Home, Views, append, write};

pub fn restored_versions(home: &Home, id: &str) -> Vec<String> {
    let _ = fs::remove_dir_all(home.join("out"));
    let files = home.json(&["restore", id, "--to", "out", "--all-versions"]);
    let read = |file: &Value| fs::read_to_string(file["path"].as_str().unwrap()).unwrap();
    files["files"].as_array().unwrap().iter().map(read).collect()
}

#[test]
fn a_version_is_kept_when_a_rewrite_blanks_or_shortens_anything_in_it() {
    let log = |text: &str, result: &str, extra: &str| {
        format!(
            "{{\"type\":\"assistant\",\"uuid\":\"a\",\"extra\":\"{extra}\",\"message\":{{\"content\":[{{\"type\":\"text\",\"text\":\"{text}\"}},{{\"type\":\"tool_use\",\"id\":\"t\",\"name\":\"Read\"}}]}}}}\n\
             {{\"type\":\"user\",\"uuid\":\"b\",\"message\":{{\"content\":[{{\"type\":\"tool_result\",\"tool_use_id\":\"t\",\"content\":\"{result}\"}}]}}}}\n"
        )
    };
    let document = |text: &str, result: &str, extra: &str| {
        format!(
            r#"{{"sessionId":"s","extra":"{extra}","messages":[{{"id":"m","type":"gemini","content":"{text}","toolCalls":[{{"id":"t","name":"read_file","status":"success","result":[{{"functionResponse":{{"response":{{"output":"{result}"}}}}}}]}}]}}]}}"#
        )
    };
    let long = "no row holds this ".repeat(10);
    type Content = fn(&str, &str, &str) -> String;
    let formats: [(&str, Content); 2] =
        [(".claude/projects/p/s.jsonl", log), (".gemini/tmp/p/chats/session-s.json", document)];
    for (path, content) in formats {
        for pruned in [["[gone]", "output", &long], ["answer", "[gone]", &long], ["answer", "output", ""]] {
            let (home, whole) = (Home::new(), content("answer", "output", &long));
            // The file then outgrows its first size, which must not release the first version.
            for text in [
                whole.clone(),
                content(pruned[0], pruned[1], pruned[2]),
                content(pruned[0], pruned[1], &long.repeat(3)),
            ] {
                write(&home.join(path), text);
                home.sync();
            }
            assert!(restored_versions(&home, "s").contains(&whole), "{path}: {pruned:?}");
        }
    }
}

#[test]
fn a_transcript_with_no_readable_record_can_be_listed_searched_restored_and_forgotten() {
    for (path, content) in [
        (".claude/projects/p/s.jsonl", "{\"type\":\"user_v2\",\"text\":\"quince\"}\n"),
        (".gemini/tmp/p/chats/session-s.jsonl", "quince, in no known format\n"),
        (".cline/data/sessions/s/s.messages.json", "\"quince\""),
    ] {
        let home = Home::new();
        write(&home.join(path), content);
        home.sync();
        fs::remove_file(home.join(path)).unwrap();
        let id = home.json(&["sessions"])["id"].as_str().unwrap().to_owned();
        assert_eq!(home.json(&["grep", "quince"])["session_id"], id, "{path}");
        assert_eq!(restored_versions(&home, &id), [content]);

        home.output(&["forget", &id, "--yes"]);
        write(&home.join(path), content);
        home.sync();
        assert_eq!(home.value("SELECT count(*) FROM chunks"), "0", "{path}");
    }
}

#[test]
fn a_file_that_becomes_readable_has_one_session() {
    let (home, path) = (Home::new(), ".gemini/tmp/p/chats/session-s.jsonl");
    write(&home.join(path), "garbage\n");
    home.sync();
    append(&home.join(path), "{\"sessionId\":\"s\"}\n{\"id\":\"m\",\"type\":\"user\",\"content\":\"hello\"}\n");
    home.sync();
    assert_eq!(home.rows("SELECT id, on_disk FROM sessions"), ["s|1"]);
    assert!(restored_versions(&home, "s")[0].starts_with("garbage"));
}

#[test]
fn bytes_read_before_a_forgotten_session_is_named_do_not_stay() {
    let (home, mut claude) = (Home::new(), Claude::new("s1"));
    let path = claude.say(&home, "one").with_file_name("agent-x.jsonl");
    home.output(&["forget", "s1", "--yes"]);
    let line = "{\"type\":\"user\",\"sessionId\":\"s1\",\"message\":{\"content\":\"private\"}}\n";
    for part in [&line[..20], &line[20..]] {
        append(&path, part);
        home.sync();
    }
    assert_eq!(home.value("SELECT count(*) FROM chunks"), "0");
}

#[test]
fn a_file_with_only_a_summary_can_be_restored_and_forgotten() {
    let (home, line) = (Home::new(), "{\"type\":\"summary\",\"summary\":\"Private\",\"leafUuid\":\"u\"}\n");
    write(&home.join(".claude/projects/p/s.jsonl"), line);
    assert_eq!(restored_versions(&home, "s"), [line]);
    assert!(home.output(&["forget", "s", "--yes"]).starts_with("Forgot 1 session"));
    assert_eq!(home.value("SELECT count(*) FROM originals"), "0");
}
