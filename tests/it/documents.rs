//! Transcripts that their agent rewrites whole at every change.

use serde_json::{Value, json};
use wakelog::{Archive, Roots};

use crate::support::{Home, Views, write};

struct Format {
    path: &'static str,
    /// The text before and after the messages.
    frame: (&'static str, &'static str),
    /// A prompt for an even number, else a reply.
    message: fn(u64, &str) -> Value,
}

const GEMINI: Format = Format {
    path: ".gemini/tmp/p/chats/session-s.json",
    frame: (r#"{"sessionId":"s","lastUpdated":"STAMP","messages":["#, "]}"),
    message: |n, text| json!({"id": format!("m{n}"), "type": if n % 2 == 0 { "user" } else { "gemini" }, "content": text}),
};
const CLINE_SESSION: Format = Format {
    path: ".cline/data/sessions/s/s.messages.json",
    frame: (r#"{"updated_at":"STAMP","messages":["#, "]}"),
    message: |n, text| json!({"id": format!("m{n}"), "role": if n % 2 == 0 { "user" } else { "assistant" }, "content": text}),
};
const CLINE_TASK: Format = Format {
    path: ".config/Code/User/globalStorage/saoudrizwan.claude-dev/tasks/s/ui_messages.json",
    frame: ("[", "]"),
    message: |n, text| json!({"ts": n, "type": "say", "say": if n == 0 { "task" } else { "user_feedback" }, "text": text}),
};

impl Format {
    fn document(&self, messages: &[String]) -> String {
        let (head, tail) = self.frame;
        [&head.replace("STAMP", &messages.len().to_string()), &messages.join(",\n"), tail].concat()
    }

    fn message(&self, number: u64, text: &str) -> String {
        (self.message)(number, text).to_string()
    }
}

#[test]
fn a_document_caught_half_rewritten_keeps_the_last_good_state() {
    for format in [GEMINI, CLINE_SESSION, CLINE_TASK] {
        let home = Home::new();
        let path = home.join(format.path);
        let good = format.document(&[format.message(0, "one")]);
        let next = format.document(&[format.message(0, "one, changed"), format.message(2, "two")]);
        write(&path, &good);
        home.sync();
        for length in [0, 1, next.len() / 2, next.len() - 1] {
            write(&path, &next[..length]);
            home.sync();
            assert_eq!(home.prompts(), ["one"], "{} cut at {length}", format.path);
        }
        std::fs::remove_file(&path).unwrap();
        home.output(&["restore", "s"]);
        assert_eq!(std::fs::read_to_string(&path).unwrap(), good);
        write(&path, &next);
        home.sync();
        assert_eq!(home.prompts(), ["one, changed", "two"]);
    }
}

/// Keeping every version would take 250 times the size of the last one. Each message is first written
/// unfinished, as when it streams.
fn rewrites_grow_the_archive_linearly(format: &Format) {
    let home = Home::new();
    let (archive, roots) = (Archive::open(home.database()).unwrap(), Roots::in_home(home.path()));
    let mut random = fastrand::Rng::with_seed(5);
    let (mut finished, mut size) = (Vec::new(), 0);
    for number in 0..500 {
        let text: String = std::iter::repeat_with(|| random.alphanumeric()).take(60).collect();
        finished.push(format.message(number, &text[..20]));
        let document = format.document(&finished);
        write(&home.join(format.path), &document);
        archive.sync(&roots).unwrap();
        finished[number as usize] = format.message(number, &text);
        size = document.len();
    }
    assert_eq!(home.value("SELECT count(*) FROM all_messages"), "500");
    let archived = home.value("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size");
    assert!(archived.parse::<usize>().unwrap() < 25 * size, "{archived} bytes for {size}");
}

#[test]
fn rewriting_a_gemini_chat_500_times_keeps_the_archive_small() {
    rewrites_grow_the_archive_linearly(&GEMINI);
}

#[test]
fn rewriting_a_cline_session_500_times_keeps_the_archive_small() {
    rewrites_grow_the_archive_linearly(&CLINE_SESSION);
}

#[test]
fn rewriting_a_cline_task_500_times_keeps_the_archive_small() {
    rewrites_grow_the_archive_linearly(&CLINE_TASK);
}
