//! Runs wakelog or the peer in a scratch home, and reads what it stored and what resources it used.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rusqlite::{Connection, OpenFlags};

#[derive(Clone)]
pub struct Product {
    pub name: &'static str,
    pub home: PathBuf,
    binary: PathBuf,
    database: &'static str,
    variables: &'static [(&'static str, &'static str)],
    /// The PostgreSQL server to push to.
    server: String,
    watch: &'static [&'static str],
    pub view: &'static [&'static str],
    pub search: &'static [&'static str],
    pub push: &'static [&'static str],
    pub grep: &'static [&'static str],
    pub usage: &'static [&'static str],
    /// Yields `session_id` and `text`.
    pub prompts_sql: &'static str,
    pub output_tokens_sql: &'static str,
}

/// A running daemon, which is ended when this is dropped.
pub struct Daemon(pub Child);

/// The resources that a process has used so far.
#[derive(Clone, Copy)]
pub struct ResourceUsage {
    pub cpu_seconds: f64,
    pub wakeups: f64,
    pub resident_mb: f64,
    pub bytes_written: f64,
}

impl Product {
    pub fn wakelog(binary: &Path, home: &Path) -> Self {
        Self {
            name: "wakelog",
            home: home.to_owned(),
            binary: binary.to_owned(),
            database: ".local/share/wakelog/sessions.db",
            variables: &[],
            server: String::new(),
            push: &["push"],
            watch: &["watch", "--no-daemon"],
            view: &["view", "--no-open", "--json"],
            search: &["search", "--json"],
            grep: &["grep", "--json"],
            usage: &["usage", "--by", "day", "--json"],
            prompts_sql: "SELECT session_id, text FROM messages WHERE role = 'user'",
            output_tokens_sql: "SELECT sum(output_tokens) FROM usage",
        }
    }

    pub fn peer(binary: &Path, home: &Path) -> Self {
        Self {
            name: "agentsview",
            home: home.to_owned(),
            binary: binary.to_owned(),
            database: ".agentsview/sessions.db",
            variables: &[
                ("AGENTSVIEW_TELEMETRY_ENABLED", "0"),
                ("AGENTSVIEW_DISABLE_UPDATE_CHECK", "1"),
                ("AGENTSVIEW_NO_DAEMON", "1"),
            ],
            server: String::new(),
            push: &["pg", "push"],
            watch: &["serve", "--no-browser", "--port", "0"],
            view: &["serve", "--no-browser"],
            search: &["session", "search", "--json", "--fts", "--include-one-shot"],
            grep: &["session", "search", "--json", "--regex", "--include-one-shot"],
            usage: &["usage", "daily", "--all", "--json", "--offline", "--no-sync"],
            prompts_sql: "SELECT session_id, content AS text FROM messages WHERE role = 'user' AND NOT is_system",
            output_tokens_sql: "SELECT sum(total_output_tokens) FROM sessions",
        }
    }

    pub fn with_server(mut self, url: String) -> Self {
        self.server = url;
        self
    }

    pub fn in_home(&self, home: &Path) -> Self {
        Self { home: home.to_owned(), ..self.clone() }
    }

    /// Times a command, which must succeed or exit with "nothing found".
    pub fn time(&self, args: &[&str]) -> Result<Duration> {
        let began = Instant::now();
        let status = self.spawn(args)?.wait()?;
        ensure!(matches!(status.code(), Some(0 | 4)), "{} {args:?}: {status}", self.name);
        Ok(began.elapsed())
    }

    /// Times a command that reads `input`, and returns its output too.
    pub fn time_with_input(&self, args: &[&str], input: &str) -> Result<(Duration, Vec<u8>)> {
        let began = Instant::now();
        let mut child = self.command(args).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        child.stdin.take().context("no pipe to write to")?.write_all(input.as_bytes())?;
        let output = child.wait_with_output()?;
        ensure!(output.status.success(), "{} {args:?}: {}", self.name, output.status);
        Ok((began.elapsed(), output.stdout))
    }

    /// Times a long command, and returns its peak resident MB too. Memory is sampled every 10 ms.
    pub fn time_and_peak(&self, args: &[&str]) -> Result<(Duration, f64)> {
        let (began, mut child, mut peak) = (Instant::now(), self.spawn(args)?, 0.0);
        while child.try_wait()?.is_none() {
            peak = field(format!("/proc/{}/status", child.id()), "VmHWM").unwrap_or(peak);
            std::thread::sleep(Duration::from_millis(10));
        }
        ensure!(child.wait()?.success(), "{} {args:?} failed", self.name);
        Ok((began.elapsed(), peak / 1024.0))
    }

    /// Returns once the daemon has finished its start-up work.
    pub fn watch(&self) -> Result<Daemon> {
        let daemon = Daemon(self.spawn(self.watch)?);
        daemon.wait_until_idle()?;
        Ok(daemon)
    }

    pub fn connect(&self) -> Result<Connection> {
        Ok(Connection::open_with_flags(self.home.join(self.database), OpenFlags::SQLITE_OPEN_READ_ONLY)?)
    }

    pub fn archive(&self) -> PathBuf {
        self.home.join(self.database)
    }

    pub fn archive_bytes(&self) -> u64 {
        ["", "-wal"]
            .iter()
            .filter_map(|suffix| self.home.join(format!("{}{suffix}", self.database)).metadata().ok())
            .map(|file| file.len())
            .sum()
    }

    pub fn delete_archive(&self) -> Result<()> {
        Ok(self
            .home
            .join(self.database)
            .parent()
            .filter(|folder| folder.exists())
            .map_or(Ok(()), fs::remove_dir_all)?)
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(&self.binary);
        command.args(args).env_clear().env("HOME", &self.home).env("TZ", "UTC").envs(self.variables.iter().copied());
        if !self.server.is_empty() {
            command.env(format!("{}_PG_URL", self.name.to_uppercase()), &self.server);
        }
        command
    }

    fn spawn(&self, args: &[&str]) -> Result<Child> {
        let mut command = self.command(args);
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        command.spawn().with_context(|| format!("cannot run {}", self.binary.display()))
    }
}

impl Daemon {
    pub fn wait_until_idle(&self) -> Result<()> {
        loop {
            let before = self.resource_usage()?.cpu_seconds;
            std::thread::sleep(Duration::from_secs(3));
            if self.resource_usage()?.cpu_seconds - before < 0.04 {
                return Ok(());
            }
        }
    }

    pub fn peak_mb(&self) -> Result<f64> {
        Ok(field(format!("/proc/{}/status", self.0.id()), "VmHWM")? / 1024.0)
    }

    pub fn resource_usage(&self) -> Result<ResourceUsage> {
        let process = PathBuf::from(format!("/proc/{}", self.0.id()));
        let stat = fs::read_to_string(process.join("stat"))?;
        let ticks =
            stat.rsplit(')').next().unwrap_or_default().split_whitespace().skip(11).take(2).map(str::parse::<f64>);
        let threads = process.join("task").read_dir()?.flatten();
        Ok(ResourceUsage {
            cpu_seconds: ticks.sum::<Result<f64, _>>()? / 100.0,
            wakeups: threads
                .filter_map(|thread| field(thread.path().join("status"), "voluntary_ctxt_switches").ok())
                .sum(),
            resident_mb: field(process.join("status"), "VmRSS")? / 1024.0,
            bytes_written: field(process.join("io"), "wchar")?,
        })
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = nix::sys::signal::kill(
            nix::unistd::Pid::from_raw(self.0.id().cast_signed()),
            nix::sys::signal::Signal::SIGTERM,
        );
        let _ = self.0.wait();
    }
}

fn field(file: impl AsRef<Path>, name: &str) -> Result<f64> {
    let text = fs::read_to_string(file)?;
    let value = text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':')?.split_whitespace().next());
    Ok(value.with_context(|| format!("/proc has no {name}"))?.parse()?)
}
