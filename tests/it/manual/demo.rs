//! The machine on which the manual's examples run: a scratch home, a terminal, and the scenes that change them.

use std::fs;
use std::os::unix::fs::{FileExt, symlink};
use std::process::Command;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use regex::Regex;

use super::history;
use crate::push::server::Server;
use crate::support::{Home, Run, Terminal, Views, append, has_prerequisite, wait_until};

/// The home folder as the manual shows it.
const HOME: &str = "/home/ann";
/// The examples can start only these, and so never a real agent, browser or service manager.
const PROGRAMS: [&str; 7] = ["bash", "git", "grep", "head", "mkdir", "setsid", "true"];
/// A page also gets each of these that it names.
const OPTIONAL_PROGRAMS: [&str; 3] = ["jq", "psql", "sqlite3"];
/// Printed after a command, to show that all its output has reached the screen.
const END: &str = "␄";

pub struct Demo {
    home: Home,
    server: Option<Server>,
    /// The `cd` and `export` commands so far, which each later command repeats.
    shell_state: String,
}

impl Demo {
    pub fn new(page: &str) -> Option<Self> {
        // The real path is as long as the shown one, so that columns and sizes are the same.
        let home = Home::in_folder(tempfile::Builder::new().prefix("").rand_bytes(4).tempdir_in("/tmp").unwrap());
        let demo = Self { home, server: None, shell_state: String::new() };
        fs::create_dir(demo.home.join("bin")).unwrap();
        symlink(env!("CARGO_BIN_EXE_wakelog"), demo.home.join("bin/wakelog")).unwrap();
        let named = OPTIONAL_PROGRAMS.iter().filter(|name| page.contains(*name));
        if !PROGRAMS.iter().chain(named).all(|name| demo.install(name, name)) {
            return None;
        }
        // `view` opens a browser with this.
        demo.install("true", "xdg-open");
        history::write_week(&demo.home);
        Some(demo)
    }

    fn install(&self, program: &str, name: &str) -> bool {
        let path = which::which(program);
        has_prerequisite(program, path.is_ok()) && symlink(path.unwrap(), self.home.join("bin").join(name)).is_ok()
    }

    /// Returns false if the scene lacks a prerequisite.
    pub fn play(&mut self, scene: &str) -> bool {
        let home = &self.home;
        match scene {
            "there is no archive yet" => fs::remove_dir_all(home.database().parent().unwrap()).unwrap(),
            "the agent deletes a transcript" => fs::remove_file(history::cart_session(home).path(home)).unwrap(),
            "a line is damaged" => append(&history::cart_session(home).path(home), "{\"type\":\"user\",\"mess\n"),
            "an old disk is mounted" => history::write_old_disk(home),
            "the settings have a typo" => home.settings("[watch]\nnotfy = true\n"),
            "the settings are mended" => home.settings(""),
            "the archive is damaged" => {
                let file = fs::OpenOptions::new().write(true).open(home.database()).unwrap();
                file.write_all_at(&[0; 4096], 0).unwrap();
            }
            "an agent is waiting" => {
                history::write_present(home);
                // In this zone it is about noon, so "today" cannot end while the page runs.
                let hours_past_noon = TimeZone::UTC.to_datetime(Timestamp::now()).hour() - 12;
                self.shell_state += &format!("export TZ=DEMO{hours_past_noon}\n");
            }
            "the team has a server" => {
                self.server = Server::new();
                return self.server.is_some();
            }
            "the server has its schema" => drop(self.server.as_ref().unwrap().push(home)),
            "a colleague pushes" => {
                let (server, colleague) = (self.server.as_ref().unwrap(), Home::new());
                history::write_colleague(&colleague);
                server.push_as("bob", &colleague);
            }
            _ => panic!("tests/it/manual/demo.rs has no scene {scene:?}"),
        }
        true
    }

    /// Runs SQL on the team's server if the page has one, and otherwise on the archive.
    pub fn query(&self, sql: &str) -> Result<(), String> {
        match &self.server {
            Some(server) => server.try_rows(sql).map(drop).map_err(|error| format!("{sql}{error:?}")),
            None => self.home.try_rows(sql).map(drop).map_err(|error| format!("{sql}{error}")),
        }
    }

    /// Runs a line of shell in `~/shop` on a terminal, and returns its exit code and the screen. If `shown` ends with
    /// `^C`, that is pressed once the command has printed as many lines.
    pub fn run(&mut self, command: &str, shown: &str) -> (i32, String) {
        let command = self.with_real_names(command);
        let script = format!("trap : INT\n{}{command}\ncode=$?; printf {END}; exit $code", self.shell_state);
        if command.starts_with("cd ") || command.starts_with("export ") {
            self.shell_state += &format!("{command}\n");
        }
        let mut shell = Command::new(self.home.join("bin/setsid"));
        shell.args(["--ctty", "bash", "-o", "pipefail", "-c", &script]).current_dir(self.home.join("shop")).env_clear();
        shell.env("HOME", self.home.path()).env("PATH", self.home.join("bin")).env("TZ", "UTC").env("PAGER", "cat");
        let mut terminal = Terminal::spawn(shell.env("GIT_CONFIG_NOSYSTEM", "1"), 120, 100);

        let (mut secret, mut consent) = (Some(history::SECRET), Some("y"));
        let mut lines_before_interrupt = shown.strip_suffix("^C").map(|before| before.lines().count());
        wait_until(&format!("`{command}` ends"), || {
            let screen = terminal.screen();
            // A hidden prompt discards what was typed before it turned the echo off.
            let secret = secret.take_if(|_| screen.contains("(not shown)") && terminal.hides_typing());
            if let Some(answer) = secret.or_else(|| consent.take_if(|_| screen.ends_with("[y/N] "))) {
                terminal.press(&format!("{answer}\n"));
            }
            if lines_before_interrupt.take_if(|lines| terminal.cursor_row() >= *lines).is_some() {
                terminal.press("\x03");
            }
            screen.contains(END)
        });
        let code = terminal.finish();
        (code, self.with_shown_names(terminal.screen().replace(END, "").trim_end()))
    }

    fn with_real_names(&self, command: &str) -> String {
        let url = Regex::new(r"postgres://(\w+)@db\.example\.com/team[^' ]*").unwrap();
        let real_url = |found: &regex::Captures| self.server.as_ref().unwrap().url_of(&found[1], "postgres");
        let command = url.replace_all(command, real_url).replace(HOME, self.home.path().to_str().unwrap());
        assert!(!command.contains("example.com"), "an example must not use the network: {command}");
        command
    }

    fn with_shown_names(&self, output: &str) -> String {
        let home = self.home.path().to_str().unwrap();
        let output = Regex::new(r"@/tmp/[^:]+:5432/postgres").unwrap().replace_all(output, "@db.example.com:5432/team");
        // Claude Code names a project's folder after its path.
        output.replace(home, HOME).replace(&home.replace('/', "-"), &HOME.replace('/', "-"))
    }
}

impl Drop for Demo {
    fn drop(&mut self) {
        // An example may have left a daemon running.
        Run::of(&mut self.home.command(&["stop"]), "");
    }
}
