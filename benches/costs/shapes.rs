//! Sources of unusual shape: a database of many sessions, many forks of one session, and a huge tool input.

use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};
use fastrand::Rng;
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use rusqlite::Connection;
use serde_json::{Value, json};

use crate::corpus::{Agent, Session};
use crate::measure::Figures;
use crate::product::Product;
use crate::text::{CODE, PROSE};

const SESSIONS: u64 = 10_000;
const TURNS: u64 = 3;
const START: u64 = 1_772_438_400_000;

const OPENCODE_SCHEMA: &str = "
    PRAGMA journal_mode = WAL;
    CREATE TABLE session (id text PRIMARY KEY, title text, directory text, time_created integer, time_updated integer);
    CREATE TABLE message (id text PRIMARY KEY, session_id text, time_created integer, time_updated integer, data text);
    CREATE TABLE part (id text PRIMARY KEY, message_id text, session_id text, time_updated integer, data text);
    CREATE INDEX message_by_session ON message (session_id, time_created, id);
    CREATE INDEX part_by_message ON part (message_id, id);
    CREATE INDEX part_by_session ON part (session_id);";

/// The cost of a first sync.
struct Cost {
    seconds: f64,
    cpu_seconds: f64,
    peak_mb: f64,
}

pub fn measure(product: &Product) -> Result<Figures> {
    let database = first_sync(product, SESSIONS, write_database)?;
    let logs = first_sync(product, SESSIONS, write_logs)?;
    let few = first_sync(product, 100, |home| write_forks(home, 100))?;
    let many = first_sync(product, 1000, |home| write_forks(home, 1000))?;
    let input = first_sync(product, 1, write_large_input)?;
    Ok(vec![
        ("10,000 sessions in a database, s", database.seconds),
        ("10,000 sessions in logs, s", logs.seconds),
        ("100 forks of one session, CPU s", few.cpu_seconds),
        ("1,000 forks of one session, CPU s", many.cpu_seconds),
        ("tool input of 8 MB, peak MB", input.peak_mb),
    ])
}

fn first_sync(product: &Product, sessions: u64, write: impl FnOnce(&Path) -> Result<()>) -> Result<Cost> {
    let home = tempfile::tempdir()?;
    write(home.path())?;
    let (product, before) = (product.in_home(home.path()), cpu_of_children()?);
    let (took, peak_mb) = product.time_and_peak(&["sync"])?;
    let stored: u64 = product.connect()?.query_row("SELECT count(*) FROM sessions", [], |row| row.get(0))?;
    ensure!(stored == sessions, "{} stored {stored} of {sessions} sessions", product.name);
    Ok(Cost { seconds: took.as_secs_f64(), cpu_seconds: cpu_of_children()? - before, peak_mb })
}

fn cpu_of_children() -> Result<f64> {
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN)?;
    Ok((usage.user_time() + usage.system_time()).num_microseconds() as f64 / 1e6)
}

/// A prompt, and a response that runs one command.
struct Turn {
    id: String,
    at: u64,
    prompt: String,
    reply: String,
    input: Value,
    output: String,
}

fn turns(session: u64) -> impl Iterator<Item = Turn> {
    let mut random = Rng::with_seed(session);
    (0..TURNS).map(move |turn| Turn {
        id: format!("{session:05}_{turn}"),
        at: START + (session * TURNS + turn) * 2000,
        prompt: PROSE.sample(&mut random, 160.0),
        reply: PROSE.sample(&mut random, 500.0),
        input: json!({"command": CODE.sample(&mut random, 60.0)}),
        output: CODE.sample(&mut random, 600.0),
    })
}

fn write_database(home: &Path) -> Result<()> {
    let folder = home.join(".local/share/opencode");
    fs::create_dir_all(&folder)?;
    let mut database = Connection::open(folder.join("opencode.db"))?;
    database.execute_batch(OPENCODE_SCHEMA)?;
    let database = database.transaction()?;
    for number in 0..SESSIONS {
        let session = format!("ses_{number:05}");
        database.execute("INSERT INTO session VALUES (?1, NULL, '/work', ?2, ?2)", (&session, START + number))?;
        let add = |id: String, at: u64, data: Value, parts: &[Value]| -> Result<()> {
            let sql = "INSERT INTO message VALUES (?1, ?2, ?3, ?3, ?4)";
            database.prepare_cached(sql)?.execute((&id, &session, at, data.to_string()))?;
            for (index, part) in parts.iter().enumerate() {
                let row = (format!("prt_{id}_{index}"), &id, &session, at, part.to_string());
                database.prepare_cached("INSERT INTO part VALUES (?, ?, ?, ?, ?)")?.execute(row)?;
            }
            Ok(())
        };
        for Turn { id, at, prompt, reply, input, output } in turns(number) {
            let user = json!({"role": "user", "time": {"created": at}});
            add(format!("msg_{id}_0"), at, user, &[json!({"type": "text", "text": prompt})])?;
            let assistant = json!({"role": "assistant", "modelID": "claude-sonnet-4-5", "finish": "stop",
                "tokens": {"input": 10, "output": 5}, "time": {"created": at + 1000, "completed": at + 1500}});
            let state = json!({"status": "completed", "input": input, "output": output});
            let call = json!({"type": "tool", "callID": id, "tool": "bash", "state": state});
            add(format!("msg_{id}_1"), at + 1000, assistant, &[json!({"type": "text", "text": reply}), call])?;
        }
    }
    Ok(database.commit()?)
}

fn write_logs(home: &Path) -> Result<()> {
    for number in 0..SESSIONS {
        let mut log = String::new();
        for Turn { id, at, prompt, reply, input, output } in turns(number) {
            let call = json!({"type": "tool_use", "id": id, "name": "Bash", "input": input});
            let response = json!({"id": id, "model": "claude-sonnet-4-5", "stop_reason": "end_turn",
                "usage": {"input_tokens": 10, "output_tokens": 5}, "content": [{"type": "text", "text": reply}, call]});
            let result = json!({"content": [{"type": "tool_result", "tool_use_id": id, "content": output}]});
            log += &claude_line("user", at, json!({"content": prompt}));
            log += &claude_line("assistant", at + 1000, response);
            log += &claude_line("user", at + 1500, result);
        }
        save(&Session::new(home, Agent::Claude, number, "work"), &log)?;
    }
    Ok(())
}

fn claude_line(kind: &str, at: u64, message: Value) -> String {
    format!("{}\n", json!({"type": kind, "uuid": at.to_string(), "timestamp": at, "cwd": "/work", "message": message}))
}

fn write_forks(home: &Path, count: u64) -> Result<()> {
    let mut source = Session::new(home, Agent::Claude, u64::MAX, "forks");
    let shared = source.prompt("The context") + &source.reply();
    (0..count).try_for_each(|number| {
        let mut fork = Session::new(home, Agent::Claude, number, "forks");
        let own: String =
            (0..5).map(|turn| fork.prompt(&format!("Question {number}.{turn}")) + &fork.reply()).collect();
        save(&fork, &(shared.replace(&source.id, &fork.id) + &own))
    })
}

fn write_large_input(home: &Path) -> Result<()> {
    let mut session = Session::new(home, Agent::Claude, 0, "input");
    let call = json!({"content": [{"type": "tool_use", "id": "load", "name": "Load", "input": {"rows": "@"}}]});
    let rows = format!("[{}0]", r#"{"a":0},"#.repeat(1_000_000));
    let log = session.prompt("Load the rows") + &claude_line("assistant", START, call).replace(r#""@""#, &rows);
    save(&session, &log)
}

fn save(session: &Session, log: &str) -> Result<()> {
    session.path.parent().map_or(Ok(()), fs::create_dir_all)?;
    Ok(fs::write(&session.path, log)?)
}
