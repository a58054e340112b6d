//! A scratch home folder, with helpers that run wakelog in it and query its archive.

use std::path::{Path, PathBuf};
use std::process::Command;

use rusqlite::types::ValueRef;
use rusqlite::{Connection, OpenFlags};
use serde_json::Value;
use tempfile::TempDir;

use super::{Process, Run, Views, write};

pub struct Home {
    folder: TempDir,
}

impl Home {
    pub fn new() -> Self {
        Self { folder: tempfile::Builder::new().prefix("wakelog-").tempdir().unwrap() }
    }

    #[cfg(target_os = "linux")]
    pub fn in_folder(folder: TempDir) -> Self {
        Self { folder }
    }

    /// A home with the archive `tests/formats/N.db`.
    pub fn with_format(format: u8) -> Self {
        let (home, archive) = (Self::new(), format!("{}/tests/formats/{format}.db", env!("CARGO_MANIFEST_DIR")));
        write(&home.database(), std::fs::read(archive).unwrap());
        home
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    pub fn join(&self, relative: impl AsRef<Path>) -> PathBuf {
        self.path().join(relative)
    }

    pub fn database(&self) -> PathBuf {
        self.join(".local/share/wakelog/sessions.db")
    }

    pub fn settings(&self, toml: &str) {
        write(&self.join(".config/wakelog/config.toml"), toml);
    }

    /// A command for the real binary. It inherits only `PATH` from the environment.
    pub fn command(&self, args: &[&str]) -> Command {
        self.command_under(&[], args)
    }

    /// Like [`Self::command`], but started by a wrapper such as `unshare`.
    pub fn command_under(&self, wrapper: &[&str], args: &[&str]) -> Command {
        let words = [wrapper, &[env!("CARGO_BIN_EXE_wakelog")], args].concat();
        let mut command = Command::new(words[0]);
        command.args(&words[1..]).current_dir(self.path()).env_clear().env("HOME", self.path()).env("TZ", "UTC");
        command.env("PATH", std::env::var_os("PATH").unwrap_or_default());
        command
    }

    pub fn run(&self, args: &[&str]) -> Run {
        Run::of(&mut self.command(args), "")
    }

    /// Runs a command that must succeed, and returns its standard output.
    #[track_caller]
    pub fn output(&self, args: &[&str]) -> String {
        self.run(args).ok()
    }

    /// The objects that a command prints with `--json`.
    #[track_caller]
    pub fn json_lines(&self, args: &[&str]) -> Vec<Value> {
        self.output(&[&["--json"], args].concat()).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    #[track_caller]
    pub fn json(&self, args: &[&str]) -> Value {
        let [object] = self.json_lines(args).try_into().unwrap();
        object
    }

    /// Runs `wakelog sync` and returns its JSON report.
    #[track_caller]
    pub fn sync(&self) -> Value {
        self.json(&["sync"])
    }

    pub fn spawn(&self, args: &[&str]) -> Process {
        Process::spawn(&mut self.command(args))
    }

    /// Starts a daemon in the foreground, and waits until it is watching.
    pub fn watch(&self, flags: &[&str]) -> Process {
        self.watch_under(&[], flags)
    }

    pub fn watch_under(&self, wrapper: &[&str], flags: &[&str]) -> Process {
        let daemon = Process::spawn(&mut self.command_under(wrapper, &[&["watch", "--no-daemon"], flags].concat()));
        daemon.wait_for_log("watching ");
        daemon
    }

    pub fn connect(&self) -> rusqlite::Result<Connection> {
        Connection::open_with_flags(self.database(), OpenFlags::SQLITE_OPEN_READ_ONLY)
    }

    /// Changes the archive directly with SQL.
    #[track_caller]
    pub fn tamper(&self, sql: &str) {
        Connection::open(self.database()).unwrap().execute_batch(sql).unwrap();
    }

    /// Whether an open transaction prevents the write-ahead log from being truncated.
    pub fn is_log_pinned(&self) -> bool {
        let db = Connection::open(self.database()).unwrap();
        db.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0)).unwrap()
    }

    /// Every row of the public views, without the columns that describe source files.
    pub fn contents(&self) -> Vec<String> {
        let queries = [
            "SELECT id, native_id, agent, parent_id, project, cwd, git_branch, title, started_at, updated_at FROM sessions ORDER BY id",
            "SELECT * FROM all_messages ORDER BY session_id, position",
            "SELECT * FROM all_tool_calls ORDER BY session_id, position",
            "SELECT * FROM usage ORDER BY 1, 2, 3, 4, 5, 6, 7",
        ];
        let home = self.path().to_str().unwrap();
        queries.into_iter().flat_map(|sql| self.rows(sql)).map(|row| row.replace(home, "~")).collect()
    }

    /// The journal's last sequence number, which rises whenever a row changes.
    pub fn journal_length(&self) -> u64 {
        self.value("SELECT coalesce(max(seq), 0) FROM journal").parse().unwrap()
    }
}

impl Views for Home {
    type Error = rusqlite::Error;

    fn try_rows(&self, sql: &str) -> rusqlite::Result<Vec<String>> {
        let db = self.connect()?;
        let mut statement = db.prepare(sql)?;
        let columns = statement.column_count();
        let text = |value: ValueRef| match value {
            ValueRef::Null => "NULL".to_owned(),
            ValueRef::Integer(number) => number.to_string(),
            ValueRef::Real(number) => number.to_string(),
            ValueRef::Text(bytes) | ValueRef::Blob(bytes) => String::from_utf8_lossy(bytes).into_owned(),
        };
        statement
            .query_map([], |row| {
                Ok((0..columns).map(|column| text(row.get_ref_unwrap(column))).collect::<Vec<_>>().join("|"))
            })?
            .collect()
    }
}
