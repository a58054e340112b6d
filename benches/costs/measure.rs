//! The measurements. Each is taken from outside the process, in the same way for both products.

use std::fs::OpenOptions;
use std::io::Write;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use rusqlite::Connection;

use crate::corpus::{Agent, Session, Totals};
use crate::product::{Daemon, Product};

pub type Figures = Vec<(&'static str, f64)>;

const BUSY_APPENDS: u32 = 320;
const BUSY_PAUSE: Duration = Duration::from_micros(62_500);

pub fn batch(product: &Product, expected: &Totals) -> Result<Figures> {
    let first_sync = |_| product.delete_archive().and_then(|()| product.time_and_peak(&["sync"]));
    let mut runs = (0..3).map(first_sync).collect::<Result<Vec<_>>>()?;
    runs.sort_by_key(|(took, _)| *took);
    let (took, peak) = (runs[1].0, runs.iter().map(|(_, peak)| *peak).fold(0.0, f64::max));
    let db = product.connect()?;
    let prompts = format!("SELECT count(*) FROM ({})", product.prompts_sql);
    let checks = [
        ("SELECT count(*) FROM sessions", expected.sessions),
        ("SELECT count(*) FROM tool_calls", expected.tool_calls),
        (&prompts, expected.prompts),
        (product.output_tokens_sql, expected.output_tokens),
    ];
    let wrong =
        checks.iter().filter(|(sql, expected)| db.query_row(sql, [], |row| row.get(0)) != Ok(*expected)).count();
    Ok(vec![
        ("first sync, s", took.as_secs_f64()),
        ("first sync, peak MB", peak),
        ("archive, % of source", 100.0 * product.archive_bytes() as f64 / expected.bytes as f64),
        ("wrong totals", wrong as f64),
        ("sync with no change, ms", median_ms(product, &["sync"])?),
    ])
}

pub fn idle(product: &Product, corpus: &Totals) -> Result<Figures> {
    product.time(&["sync"])?;
    let daemon = product.watch()?;
    let before = daemon.resource_usage()?;
    sleep(Duration::from_secs(60));
    let after = daemon.resource_usage()?;
    Ok(vec![
        ("idle, archive, % of source", 100.0 * product.archive_bytes() as f64 / corpus.bytes as f64),
        ("idle, wake-ups a minute", after.wakeups - before.wakeups),
        ("idle, resident MB", after.resident_mb),
        ("word search, ms", median_ms(product, &[product.search, &["transaction"]].concat())?),
        ("regex over everything, ms", median_ms(product, &[product.grep, &[r"fn _?parse_\w+_header\("]].concat())?),
        ("usage by day, ms", median_ms(product, product.usage)?),
    ])
}

/// Eight agents each append twice a second, one of them to a transcript of 50 MB.
pub fn live(product: &Product) -> Result<Figures> {
    let mut agents = Agents::new(product, 50_000_000)?;
    let daemon = product.watch()?;
    let mut lone = Vec::new();
    for _ in 0..5 {
        agents.append(1, true)?;
        lone.extend(agents.observe(Duration::from_secs(6))?);
    }
    ensure!(agents.waiting.is_empty(), "{} did not store a lone append within 6 s", product.name);
    Ok([vec![("lone append to row, ms", median(&mut lone))], agents.run_busy_load(&daemon)?].concat())
}

pub fn many_files(product: &Product) -> Result<Figures> {
    let (first, _) = product.time_and_peak(&["sync"])?;
    let no_change = median_ms(product, &["sync"])?;
    let mut agents = Agents::new(product, 500_000)?;
    let daemon = product.watch()?;
    // Long enough to include maintenance that runs only every few minutes.
    let (before, idle) = (daemon.resource_usage()?, Duration::from_secs(310));
    sleep(idle);
    let after = daemon.resource_usage()?;
    let figures = vec![
        ("many files: first sync, s", first.as_secs_f64()),
        ("many files: sync with no change, ms", no_change),
        ("many files: idle, % of a core", 100.0 * (after.cpu_seconds - before.cpu_seconds) / idle.as_secs_f64()),
        ("many files: idle, resident MB", after.resident_mb),
    ];
    Ok([figures, agents.run_busy_load(&daemon)?].concat())
}

/// Simulated agents, and their prompts that are not yet in the archive.
struct Agents<'p> {
    product: &'p Product,
    db: Connection,
    version: i64,
    sessions: Vec<Session>,
    waiting: Vec<(usize, String, Instant)>,
    prompts: u32,
}

impl<'p> Agents<'p> {
    fn new(product: &'p Product, largest: usize) -> Result<Self> {
        let mut sessions: Vec<_> =
            (0..8).map(|number| Session::new(&product.home, Agent::Claude, u64::MAX - number, "live")).collect();
        sessions
            .iter_mut()
            .enumerate()
            .try_for_each(|(number, session)| session.write(if number == 0 { largest } else { 500_000 }))?;
        product.time(&["sync"])?;
        Ok(Self { product, db: product.connect()?, version: 0, sessions, waiting: Vec::new(), prompts: 0 })
    }

    fn run_busy_load(&mut self, daemon: &Daemon) -> Result<Figures> {
        let (before, mut appended, mut delays) = (daemon.resource_usage()?, 0, Vec::new());
        for tick in 0..BUSY_APPENDS {
            appended += self.append(tick as usize % 8, tick % 5 == 0)?;
            delays.extend(self.observe(BUSY_PAUSE)?);
        }
        for _ in 0..600 {
            if !self.waiting.is_empty() {
                delays.extend(self.observe(Duration::from_millis(100))?);
            }
        }
        let after = daemon.resource_usage()?;
        Ok(vec![
            ("busy, append to row, median ms", median(&mut delays)),
            ("busy, append to row, worst ms", delays.last().copied().unwrap_or(f64::NAN)),
            ("busy, appends never stored", self.waiting.len() as f64),
            ("busy, CPU s", after.cpu_seconds - before.cpu_seconds),
            ("busy, bytes written per byte appended", (after.bytes_written - before.bytes_written) / appended as f64),
        ])
    }

    fn append(&mut self, agent: usize, with_prompt: bool) -> Result<usize> {
        self.prompts += 1;
        let (session, prompt) = (&mut self.sessions[agent], format!("live prompt {}", self.prompts));
        let mut lines = session.call();
        if with_prompt {
            lines += &(session.reply() + &session.prompt(&prompt));
        }
        OpenOptions::new().append(true).open(&session.path)?.write_all(lines.as_bytes())?;
        self.waiting.extend(with_prompt.then(|| (agent, prompt, Instant::now())));
        Ok(lines.len())
    }

    /// Watches the archive for a while. Returns the delay, in ms, of each prompt that arrived.
    fn observe(&mut self, period: Duration) -> Result<Vec<f64>> {
        let (began, mut delays) = (Instant::now(), Vec::new());
        let sql = format!("SELECT 1 FROM ({}) WHERE session_id = ? AND text = ?", self.product.prompts_sql);
        while let Some(left) = period.checked_sub(began.elapsed()) {
            sleep(left.min(Duration::from_millis(2)));
            let version = self.db.query_row("PRAGMA data_version", [], |row| row.get(0))?;
            if std::mem::replace(&mut self.version, version) != version {
                let (now, mut is_stored) = (Instant::now(), self.db.prepare_cached(&sql)?);
                let arrived = self.waiting.extract_if(.., |(agent, prompt, _)| {
                    is_stored.exists([&self.sessions[*agent].id, &*prompt]) == Ok(true)
                });
                delays.extend(arrived.map(|(.., written)| (now - written).as_secs_f64() * 1000.0));
            }
        }
        Ok(delays)
    }
}

impl Drop for Agents<'_> {
    /// Removes the transcripts, so that the next product starts from the same files.
    fn drop(&mut self) {
        self.sessions.iter().for_each(|session| drop(std::fs::remove_file(&session.path)));
    }
}

pub fn median_ms(product: &Product, args: &[&str]) -> Result<f64> {
    let times = (0..7).map(|_| Ok(product.time(args)?.as_secs_f64() * 1000.0));
    Ok(median(&mut times.collect::<Result<Vec<_>>>()?))
}

/// Leaves `values` sorted.
pub fn median(values: &mut [f64]) -> f64 {
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied().unwrap_or(f64::NAN)
}
