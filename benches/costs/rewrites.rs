//! What one new turn costs in a session that its agent rewrites whole, or keeps in a database.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use fastrand::Rng;
use rusqlite::{Connection, params};
use serde_json::json;

use crate::measure::Figures;
use crate::product::Product;
use crate::text::PROSE;

/// Enough for the write-ahead log to be checkpointed, which writes its pages a second time.
const TURNS: u32 = 40;

pub fn measure(product: &Product) -> Result<Figures> {
    let chat = |drops_oldest| move |home: &Path| Chat::new(home, drops_oldest);
    let rows = [
        (["4 MB document, kB a turn at first", "  later, kB", "  later, CPU ms"], cost(product, 4, chat(false))?),
        (
            ["the same, dropping its oldest, kB at first", "  later, kB", "  later, CPU ms"],
            cost(product, 4, chat(true))?,
        ),
        (
            ["4 MB in a database, kB a turn at first", "  later, kB", "  later, CPU ms"],
            cost(product, 4, Database::new)?,
        ),
        (
            ["40 MB in a database, kB a turn at first", "  later, kB", "  later, CPU ms"],
            cost(product, 40, Database::new)?,
        ),
    ];
    Ok(rows.into_iter().flat_map(|(names, values)| names.into_iter().zip(values)).collect())
}

trait Session {
    /// Adds turns, each a prompt and a reply, in one write.
    fn add(&mut self, turns: &[[String; 2]]) -> Result<()>;
}

/// The kilobytes that the daemon writes for each of the first turns, which also merge the search index of the first
/// sync. Then the kilobytes and the CPU time in ms for each later turn.
fn cost<S: Session>(product: &Product, megabytes: usize, create: impl Fn(&Path) -> Result<S>) -> Result<[f64; 3]> {
    let (home, mut random) = (tempfile::tempdir()?, Rng::with_seed(1));
    let (product, mut session) = (product.in_home(home.path()), create(home.path())?);
    let mut turn = || [PROSE.sample(&mut random, 200.0), PROSE.sample(&mut random, 2000.0)];
    let (mut history, mut bytes) = (Vec::new(), 0);
    while bytes < megabytes * 1_000_000 {
        history.push(turn());
        bytes += history[history.len() - 1].concat().len();
    }
    session.add(&history)?;
    product.time(&["sync"])?;

    let (daemon, db) = (product.watch()?, product.connect()?);
    let (mut turns, count) = (history.len(), format!("SELECT count(*) FROM ({})", product.prompts_sql));
    let mut mean_of_next_turns = || {
        let before = daemon.resource_usage()?;
        for _ in 0..TURNS {
            session.add(&[turn()])?;
            turns += 1;
            let began = Instant::now();
            while db.query_row(&count, [], |row| row.get::<_, usize>(0))? < turns {
                ensure!(began.elapsed() < Duration::from_secs(60), "{} did not store a turn", product.name);
                std::thread::sleep(Duration::from_millis(50));
            }
        }
        let after = daemon.resource_usage()?;
        let totals =
            [(after.bytes_written - before.bytes_written) / 1000.0, (after.cpu_seconds - before.cpu_seconds) * 1000.0];
        Ok(totals.map(|total| total / f64::from(TURNS)))
    };
    let ([first_kilobytes, _], [kilobytes, cpu_ms]) = (mean_of_next_turns()?, mean_of_next_turns()?);
    Ok([first_kilobytes, kilobytes, cpu_ms])
}

/// A chat of Gemini CLI.
struct Chat {
    path: PathBuf,
    messages: Vec<String>,
    count: usize,
    drops_oldest: bool,
}

impl Chat {
    fn new(home: &Path, drops_oldest: bool) -> Result<Self> {
        let folder = home.join(".gemini/tmp/shop/chats");
        fs::create_dir_all(&folder)?;
        Ok(Self { path: folder.join("session-long.json"), messages: Vec::new(), count: 0, drops_oldest })
    }
}

impl Session for Chat {
    fn add(&mut self, turns: &[[String; 2]]) -> Result<()> {
        self.messages.drain(..if self.drops_oldest { self.messages.len().min(2) } else { 0 });
        for (author, text) in turns.iter().flat_map(|turn| ["user", "gemini"].into_iter().zip(turn)) {
            self.count += 1;
            self.messages.push(json!({"id": self.count.to_string(), "type": author, "content": text}).to_string());
        }
        let (stamp, messages) = (jiff::Timestamp::now(), self.messages.join(","));
        Ok(fs::write(&self.path, format!(r#"{{"sessionId":"long","lastUpdated":"{stamp}","messages":[{messages}]}}"#))?)
    }
}

/// A session of OpenCode.
struct Database {
    db: Connection,
    count: i64,
}

impl Database {
    fn new(home: &Path) -> Result<Self> {
        let folder = home.join(".local/share/opencode");
        fs::create_dir_all(&folder)?;
        let db = Connection::open(folder.join("opencode.db"))?;
        db.execute_batch(
            "PRAGMA journal_mode = WAL;
             CREATE TABLE session (id PRIMARY KEY, directory, title, time_created, time_updated);
             CREATE TABLE message (id PRIMARY KEY, session_id, time_created, time_updated, data);
             CREATE TABLE part (id PRIMARY KEY, message_id, session_id, time_updated, data);
             CREATE INDEX message_by_session ON message (session_id, time_created, id);
             CREATE INDEX part_by_message ON part (message_id, id);
             CREATE INDEX part_by_session ON part (session_id);
             INSERT INTO session VALUES ('long', '/srv/shop', 'Long', 1772000000000, 0)",
        )?;
        Ok(Self { db, count: 0 })
    }
}

impl Session for Database {
    fn add(&mut self, turns: &[[String; 2]]) -> Result<()> {
        let db = self.db.transaction()?;
        for (role, text) in turns.iter().flat_map(|turn| ["user", "assistant"].into_iter().zip(turn)) {
            self.count += 1;
            let (id, at) = (format!("m{}", self.count), 1_772_000_000_000 + self.count);
            let (message, part) =
                (json!({"role": role}).to_string(), json!({"type": "text", "text": text}).to_string());
            db.execute("INSERT INTO message VALUES (?, 'long', ?2, ?2, ?)", params![id, at, message])?;
            db.execute("INSERT INTO part VALUES (?1, ?1, 'long', ?, ?)", params![id, at, part])?;
        }
        db.execute("UPDATE session SET time_updated = ?", [self.count])?;
        Ok(db.commit()?)
    }
}
