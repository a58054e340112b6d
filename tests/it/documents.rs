//! Transcripts that their agent rewrites whole, or keeps in a database.

use std::fs;

use fastrand::Rng;
use rusqlite::{Connection, params};
use serde_json::{Value, json};
use wakelog::{Archive, Roots};

use crate::random_faults::seeds;
use crate::support::{Home, Views, write};

/// A prompt if `number` is even, else a reply. `number` is also its id and its time in seconds.
#[derive(Clone, PartialEq)]
struct Message {
    number: u64,
    text: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Format {
    Gemini,
    ClineSession,
    ClineTask,
    OpenCode,
}

const FILES: [Format; 3] = [Format::Gemini, Format::ClineSession, Format::ClineTask];
const ALL: [Format; 4] = [Format::Gemini, Format::ClineSession, Format::ClineTask, Format::OpenCode];

impl Format {
    fn path(self) -> &'static str {
        match self {
            Self::Gemini => ".gemini/tmp/p/chats/session-s.json",
            Self::ClineSession => ".cline/data/sessions/s/s.messages.json",
            Self::ClineTask => ".config/Code/User/globalStorage/saoudrizwan.claude-dev/tasks/s/ui_messages.json",
            Self::OpenCode => ".local/share/opencode/opencode.db",
        }
    }

    fn record(self, Message { number, text }: &Message) -> Value {
        let (id, either) = (format!("m{number}"), |prompt, reply| if number % 2 == 0 { prompt } else { reply });
        match self {
            Self::Gemini => {
                json!({"id": id, "type": either("user", "gemini"), "content": text, "tokens": {"output": 3}})
            }
            Self::ClineSession => json!({"id": id, "role": either("user", "assistant"), "content": text}),
            Self::ClineTask => json!({"ts": millis(*number), "type": "say", "say": "user_feedback", "text": text}),
            Self::OpenCode => json!({"role": either("user", "assistant"), "finish": "stop", "tokens": {"output": 3}}),
        }
    }

    /// The head changes with every message, as the agents' own time stamps do.
    fn document(self, messages: &[Message]) -> String {
        let records = messages.iter().map(|message| self.record(message).to_string()).collect::<Vec<_>>().join(",\n");
        let stamp = messages.last().map_or(0, |last| last.number);
        match self {
            Self::Gemini => format!(r#"{{"sessionId":"s","lastUpdated":"{stamp}","messages":[{records}]}}"#),
            Self::ClineSession => format!(r#"{{"stamp":"{stamp}","messages":[{records}]}}"#),
            Self::ClineTask | Self::OpenCode => format!("[{records}]"),
        }
    }

    fn save(self, home: &Home, messages: &[Message]) {
        let path = home.join(self.path());
        if self != Self::OpenCode {
            return write(&path, self.document(messages));
        }
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        let database = Connection::open(path).unwrap();
        let schema = "PRAGMA synchronous = OFF; BEGIN;
            CREATE TABLE IF NOT EXISTS session (id PRIMARY KEY, directory, time_created, time_updated, title);
            CREATE TABLE IF NOT EXISTS message (id PRIMARY KEY, session_id, time_created, time_updated, data);
            CREATE TABLE IF NOT EXISTS part (id, message_id PRIMARY KEY, session_id, time_updated, data);
            INSERT INTO session VALUES ('s', '/srv/shop', 1772000000000, 1, 'Title') ON CONFLICT DO UPDATE SET time_updated = time_updated + 1;
            DELETE FROM message; DELETE FROM part";
        database.execute_batch(schema).unwrap();
        for message in messages {
            let (id, part) = (format!("m{}", message.number), json!({"type": "text", "text": message.text}));
            let row = params![id, millis(message.number), self.record(message).to_string()];
            database.execute("INSERT INTO message VALUES (?, 's', ?, 0, ?)", row).unwrap();
            database.execute("INSERT INTO part VALUES ('p', ?, 's', 0, ?)", [id, part.to_string()]).unwrap();
        }
        database.execute_batch("COMMIT").unwrap();
    }
}

fn millis(number: u64) -> i64 {
    1_772_000_000_000 + 1000 * number.cast_signed()
}

fn message(number: u64, text: &str) -> Message {
    Message { number, text: text.to_owned() }
}

fn random_message(number: u64, length: usize, random: &mut Rng) -> Message {
    // Spaces keep the text from being taken for base64.
    let character = |at| if at % 8 == 7 { ' ' } else { random.alphanumeric() };
    Message { number, text: (0..length).map(character).collect() }
}

/// A home whose archive stays open, which is quicker than running the program for each sync.
struct Synced {
    archive: Archive,
    home: Home,
}

impl Synced {
    fn new() -> Self {
        let home = Home::new();
        Self { archive: Archive::open(home.database()).unwrap(), home }
    }

    fn save(&self, format: Format, messages: &[Message]) {
        format.save(&self.home, messages);
        assert_eq!(self.archive.sync(&Roots::in_home(self.home.path())).unwrap().failed_files, 0);
    }

    /// The public rows, and how each turn ended. A turn that is still open counts as idle.
    fn contents(&self) -> Vec<String> {
        let turns = "SELECT number, coalesce(ending, 'idle') FROM turns ORDER BY number";
        [self.home.contents(), self.home.rows(turns)].concat()
    }
}

#[test]
fn a_document_caught_half_rewritten_keeps_the_last_good_state() {
    for format in FILES {
        let home = Home::new();
        let path = home.join(format.path());
        let good = format.document(&[message(0, "one")]);
        let next = format.document(&[message(0, "one, changed"), message(2, "two")]);
        write(&path, &good);
        home.sync();
        for length in [0, 1, next.len() / 2, next.len() - 1] {
            write(&path, &next[..length]);
            home.sync();
            assert_eq!(home.prompts(), ["one"], "{format:?} cut at {length}");
        }
        fs::remove_file(&path).unwrap();
        home.output(&["restore", "s"]);
        assert_eq!(fs::read_to_string(&path).unwrap(), good);
        write(&path, &next);
        home.sync();
        assert_eq!(home.prompts(), ["one, changed", "two"]);
    }
}

#[test]
fn after_additions_anywhere_and_edits_the_archive_equals_one_fresh_import() {
    for (seed, format) in seeds().flat_map(|seed| ALL.map(|format| (seed, format))) {
        let (synced, mut random) = (Synced::new(), Rng::with_seed(seed));
        let mut messages: Vec<Message> = Vec::new();
        for _ in 0..20 {
            let changed = random_message(random.u64(..30), 12, &mut random);
            match messages.binary_search_by_key(&changed.number, |message| message.number) {
                Ok(index) => messages[index] = changed,
                Err(index) => messages.insert(index, changed),
            }
            if random.u8(..3) > 0 {
                synced.save(format, &messages);
            }
        }
        synced.save(format, &messages);

        let fresh = Synced::new();
        fresh.save(format, &messages);
        assert_eq!(synced.contents(), fresh.contents(), "{format:?}, seed {seed}");
        assert_eq!(synced.home.value("SELECT count(*) FROM messages"), messages.len().to_string());
        let unused = "SELECT (SELECT count(*) FROM originals WHERE NOT pinned), count(*) FROM chunks WHERE id NOT IN (SELECT chunk FROM pieces)";
        assert_eq!(synced.home.value(unused), "1|0", "{format:?}, seed {seed}");
    }
}

#[test]
fn removed_records_stay_in_order_and_every_version_that_holds_one_can_be_restored() {
    for (seed, format) in seeds().take(4).flat_map(|seed| ALL.map(|format| (seed, format))) {
        let (synced, mut random) = (Synced::new(), Rng::with_seed(seed));
        let (mut messages, mut texts) = (Vec::new(), Vec::new());
        for number in 0..16 {
            if messages.len() > 2 && random.bool() {
                messages.remove(random.usize(..messages.len()));
            }
            let added = random_message(number, 20_001, &mut random);
            texts.push(added.text.clone());
            messages.push(added);
            synced.save(format, &messages);
        }
        let (home, case) = (&synced.home, format!("{format:?}, seed {seed}"));
        assert!(home.rows("SELECT text FROM messages ORDER BY position") == texts, "{case}");
        let journal = home.journal_length();
        home.output(&["sync", "--full"]);
        assert_eq!(home.journal_length(), journal, "{case}");
        home.output(&["verify"]);

        let restored = home.json(&["restore", "s", "--to", "out", "--all-versions"]);
        let read = |file: &Value| fs::read_to_string(file["path"].as_str().unwrap()).unwrap();
        let versions: Vec<_> = restored["files"].as_array().unwrap().iter().map(read).collect();
        assert!(texts.iter().all(|text| versions.iter().any(|version| version.contains(text))), "{case}");
        assert!(format == Format::OpenCode || versions[0] == format.document(&messages), "{case}");

        home.output(&["forget", "s", "--yes"]);
        assert_eq!(home.value("SELECT count(*) FROM chunks"), "0", "{case}");
    }
}

#[test]
fn a_full_sync_puts_a_misplaced_record_in_its_place() {
    let home = Home::new();
    Format::Gemini.save(&home, &[message(0, "one"), message(1, "reply"), message(2, "two")]);
    home.sync();
    let contents = home.contents();
    // Format 1 put a record that was added in the middle last.
    home.tamper("UPDATE steps SET position = iif(text = 'reply', 3, 2), turn = 2 WHERE text <> 'one'");
    home.output(&["sync", "--full"]);
    assert_eq!(home.contents(), contents);
}

#[test]
fn a_copy_keeps_its_version_when_the_document_is_rewritten() {
    let home = Home::new();
    let copy = home.join(".gemini/tmp/q/chats/session-s.json");
    Format::Gemini.save(&home, &[message(0, "draft")]);
    home.sync();
    write(&copy, Format::Gemini.document(&[message(0, "draft")]));
    home.sync();
    Format::Gemini.save(&home, &[message(0, "final")]);
    home.sync();
    home.output(&["verify"]);
    home.output(&["sync", "--full"]);
    assert_eq!(home.prompts(), ["final"]);
}

#[test]
fn a_new_turn_in_a_long_session_writes_little() {
    for (format, drops_oldest) in [(Format::Gemini, false), (Format::Gemini, true), (Format::OpenCode, false)] {
        let (synced, mut random) = (Synced::new(), Rng::with_seed(1));
        let mut messages: Vec<_> = (0..1000).map(|number| random_message(number, 2501, &mut random)).collect();
        synced.save(format, &messages);
        // An index is merged once it has four segments, so there are enough turns to show that none does it.
        for number in (1000..1010).step_by(2) {
            assert!(!synced.home.is_log_pinned(), "this empties the write-ahead log");
            messages.drain(..if drops_oldest { 2 } else { 0 });
            messages.extend([message(number, "one more"), message(number + 1, "done")]);
            synced.save(format, &messages);
            let written = synced.home.database().with_extension("db-wal").metadata().unwrap().len();
            assert!((1..500_000).contains(&written), "{format:?} wrote {written} bytes for a turn");
        }
        assert_eq!(synced.home.value("SELECT count(*) FROM messages"), "1010");
    }
}

/// Keeping every version would take 100 times the size of the last one. Each message is first written
/// unfinished, as when it streams.
#[test]
fn rewrites_grow_the_archive_linearly() {
    for format in FILES {
        let (synced, mut random) = (Synced::new(), Rng::with_seed(5));
        let mut messages = Vec::new();
        for number in 0..200 {
            let finished = random_message(number, 201, &mut random);
            messages.push(message(number, &finished.text[..20]));
            synced.save(format, &messages);
            messages[number as usize] = finished;
        }
        assert_eq!(synced.home.value("SELECT count(*) FROM all_messages"), "200");
        let archived = synced.home.value("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size");
        let size = format.document(&messages).len();
        assert!(archived.parse::<usize>().unwrap() < 25 * size, "{archived} bytes for {size}");
    }
}

#[test]
fn a_companion_that_is_emptied_or_cut_down_keeps_its_good_version() {
    let home = Home::new();
    Format::ClineTask.save(&home, &[message(0, "one")]);
    let companion = home.join(Format::ClineTask.path()).with_file_name("api_conversation_history.json");
    let good = r#"[{"role":"user","content":"only here"},{"role":"assistant","content":"ok"}]"#;
    write(&companion, good);
    home.sync();
    let restored = |flags: &[&str]| {
        let _ = fs::remove_dir_all(home.join("out"));
        let files = home.json(&[&["restore", "s", "--to", "out"], flags].concat());
        let read = |file: &Value| fs::read_to_string(file["path"].as_str().unwrap()).unwrap_or_default();
        files["files"].as_array().unwrap().iter().map(read).collect::<Vec<_>>()
    };
    for emptied in ["[]", "{ }\n", "\0\0\0"] {
        write(&companion, emptied);
        home.sync();
        assert!(restored(&[]).contains(&good.to_owned()), "{emptied:?}");
        assert!(home.output(&["status"]).contains("it was emptied"));
    }
    write(&companion, r#"[{"role":"assistant","content":"ok"}]"#);
    home.sync();
    assert!(restored(&["--all-versions"]).contains(&good.to_owned()));
    home.output(&["verify"]);
}

#[test]
fn a_rewritten_document_can_lower_a_count() {
    let home = Home::new();
    for output in [50, 20] {
        let document = Format::Gemini.document(&[message(1, "reply")]).replace(":3}", &format!(":{output}}}"));
        write(&home.join(Format::Gemini.path()), document);
        home.sync();
    }
    home.output(&["sync", "--full"]);
    assert_eq!(home.value("SELECT output_tokens FROM usage"), "20");
}
