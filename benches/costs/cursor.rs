//! What following Cursor's editor costs, when its database has thousands of chats and several gigabytes.

use std::fs;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use fastrand::Rng;
use rusqlite::Connection;
use serde_json::json;

use crate::measure::{Figures, median};
use crate::product::Product;
use crate::text::PROSE;

const BUBBLES: usize = 20;
/// The bytes of a chat's checkpoints, which bring it to 500 kB.
const CHECKPOINT_BYTES: usize = 440_000;
const WRITES: usize = 40;

struct Editor {
    database: Connection,
    random: Rng,
}

impl Editor {
    fn put(&self, key: &str, value: &str) -> Result<()> {
        self.database.prepare_cached("INSERT INTO cursorDiskKV VALUES (?, ?)")?.execute([key, value])?;
        Ok(())
    }

    /// Adds the bubbles from `first` to `end`, and replaces the chat's row.
    fn extend(&mut self, chat: usize, first: usize, end: usize) -> Result<()> {
        self.database.execute_batch("BEGIN")?;
        for number in first..end {
            let text = PROSE.sample(&mut self.random, 200.0);
            let bubble = json!({"type": 1 + number % 2, "text": text, "context": "x".repeat(2000)});
            self.put(&format!("bubbleId:chat-{chat}:{number}"), &bubble.to_string())?;
        }
        let headers: Vec<_> = (0..end).map(|number| json!({"bubbleId": number.to_string()})).collect();
        let row = json!({"createdAt": 1_772_438_400_000_u64, "fullConversationHeadersOnly": headers});
        self.put(&format!("composerData:chat-{chat}"), &row.to_string())?;
        Ok(self.database.execute_batch("COMMIT")?)
    }
}

pub fn measure(product: &Product, chats: usize) -> Result<Figures> {
    let home = tempfile::tempdir()?;
    let (product, folder) = (product.in_home(home.path()), home.path().join(".config/Cursor/User/globalStorage"));
    fs::create_dir_all(&folder)?;
    let mut editor = Editor { database: Connection::open(folder.join("state.vscdb"))?, random: Rng::with_seed(1) };
    editor.database.execute_batch(
        "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;
         CREATE TABLE ItemTable (key TEXT UNIQUE ON CONFLICT REPLACE, value BLOB);
         CREATE TABLE cursorDiskKV (key TEXT UNIQUE ON CONFLICT REPLACE, value BLOB)",
    )?;
    let checkpoint = "x".repeat(CHECKPOINT_BYTES);
    for chat in 0..chats {
        editor.extend(chat, 0, BUBBLES)?;
        editor.put(&format!("checkpointId:chat-{chat}:0"), &checkpoint)?;
    }
    editor.database.execute_batch("PRAGMA journal_mode = WAL")?;
    let gigabytes = folder.join("state.vscdb").metadata()?.len() as f64 / 1e9;
    let (first_sync, peak) = product.time_and_peak(&["sync"])?;

    // The pause after each write includes the daemon's second look at it.
    let (daemon, archive) = (product.watch()?, product.connect()?);
    let before = daemon.resource_usage()?.cpu_seconds;
    for write in 0..WRITES {
        editor.database.execute("INSERT INTO ItemTable VALUES ('workbench.state', ?)", [write])?;
        sleep(Duration::from_millis(1500));
    }
    let cpu_per_write = (daemon.resource_usage()?.cpu_seconds - before) * 1000.0 / WRITES as f64;

    let mut delays = Vec::new();
    let mut stored = archive.prepare("SELECT count(*) FROM messages WHERE session_id = ?")?;
    for chat in (0..chats).step_by(chats.div_ceil(10)) {
        editor.extend(chat, BUBBLES, BUBBLES + 1)?;
        let written = Instant::now();
        while stored.query_row([format!("chat-{chat}")], |row| row.get::<_, usize>(0))? <= BUBBLES {
            ensure!(written.elapsed() < Duration::from_secs(60), "a new message was not stored");
            sleep(Duration::from_millis(5));
        }
        delays.push(written.elapsed().as_secs_f64() * 1000.0);
        sleep(Duration::from_millis(1500));
    }
    drop(daemon);
    editor.database.execute("INSERT INTO ItemTable VALUES ('workbench.state', 0)", [])?;
    Ok(vec![
        ("Cursor: database, GB", gigabytes),
        ("Cursor: first sync, s", first_sync.as_secs_f64()),
        ("Cursor: first sync, peak MB", peak),
        ("Cursor: a write to no chat, CPU ms", cpu_per_write),
        ("Cursor: message to row, median ms", median(&mut delays)),
        ("Cursor: message to row, worst ms", delays.last().copied().unwrap_or(f64::NAN)),
        ("Cursor: a check of every chat, ms", product.time(&["sync"])?.as_secs_f64() * 1000.0),
    ])
}
