//! A root whose file system hangs is named, and costs the other roots only a short wait.

#![cfg(target_os = "linux")]

use std::fs::{self, OpenOptions};
use std::path::{Path, PathBuf};
use std::process::Command;

use nix::sys::stat::Mode;
use serde_json::Value;

use crate::fixtures;
use crate::support::{Claude, Codex, Home, Process, Run, Views, append, can_unshare, has_prerequisite, wait_until};

const PROMPTS: &str = "SELECT text FROM messages WHERE role = 'user' ORDER BY 1";

/// A private mount namespace, in which folders can be covered by a FUSE mount that never answers.
struct Namespace {
    process: Process,
}

impl Namespace {
    fn new() -> Option<Self> {
        let has_fuse = || OpenOptions::new().read(true).write(true).open("/dev/fuse").is_ok();
        (can_unshare() && has_prerequisite("/dev/fuse", has_fuse())).then(|| {
            let process =
                Process::spawn(Command::new("unshare").args(["-Urm", "sh", "-c", "echo ready; exec sleep 900"]));
            process.wait_for_stdout("ready");
            Self { process }
        })
    }

    /// Calls `start` with the words that run a command in the namespace.
    fn enter<T>(&self, start: impl FnOnce(&[&str]) -> T) -> T {
        start(&["nsenter", "--preserve-credentials", "-U", "-m", "-t", &self.process.pid().to_string()])
    }

    fn run(&self, home: &Home, args: &[&str]) -> Run {
        self.enter(|words| Process::spawn(&mut home.command_under(words, args)).finish())
    }

    fn shell(&self, script: &str, folder: &Path) -> Process {
        self.enter(|words| {
            Process::spawn(Command::new(words[0]).args(&words[1..]).args(["sh", "-c", script]).arg(folder))
        })
    }

    /// Calls into the folder block until the returned process ends.
    fn hang(&self, folder: &Path) -> Process {
        let script = r#"exec 3<>/dev/fuse && mount -i -t fuse -o fd=3,rootmode=40000,user_id=0,group_id=0 hung "$0" &&
                        echo mounted && exec sleep 900"#;
        let server = self.shell(script, folder);
        server.wait_for_stdout("mounted");
        server
    }

    fn restore(&self, folder: &Path, server: Process) {
        self.shell(r#"umount -cil "$0""#, folder).finish().ok();
        drop(server);
    }
}

fn unresponsive_roots(status: &str) -> Vec<PathBuf> {
    let status: Value = serde_json::from_str(status).unwrap();
    let roots = status["roots"].as_array().unwrap().iter().filter(|root| root["unresponsive"] == true);
    roots.map(|root| root["path"].as_str().unwrap().into()).collect()
}

fn say_in_codex(home: &Home, number: u32, prompt: &str) {
    let mut codex = Codex::new(number);
    append(&codex.path(home), codex.header() + &codex.turn(prompt));
}

#[test]
fn sync_and_status_name_a_mount_that_hangs_and_read_the_other_roots() {
    let Some(namespace) = Namespace::new() else { return };
    let (home, mut claude) = (Home::new(), Claude::new("mounted"));
    claude.say(&home, "before");
    home.sync();
    say_in_codex(&home, 1, "local");
    let root = home.join(".claude/projects");
    let _server = namespace.hang(&root);

    let sync = namespace.run(&home, &["sync"]);
    assert!(sync.stderr.contains(&format!("{}: it does not respond", root.display())), "{sync:?}");
    sync.ok();
    assert_eq!(home.rows(PROMPTS), ["before", "local"]);
    assert_eq!(home.rows("SELECT DISTINCT on_disk FROM sessions"), ["1"]);
    assert_eq!(unresponsive_roots(&namespace.run(&home, &["status", "--json"]).ok()), [root]);
}

#[test]
fn verify_and_restore_name_a_mount_that_hangs_and_do_the_rest() {
    let Some(namespace) = Namespace::new() else { return };
    let home = Home::new();
    Claude::new("mounted").say(&home, "before");
    say_in_codex(&home, 1, "local");
    home.sync();
    let root = home.join(".claude/projects");
    let _server = namespace.hang(&root);

    let start = |args: &[&str]| namespace.enter(|words| Process::spawn(&mut home.command_under(words, args)));
    let (verify, restore) = (start(&["verify", "--json"]), start(&["restore", "--since", "2020-01-01", "--json"]));
    let verdict: Value = serde_json::from_str(&verify.finish().stdout).unwrap();
    assert_eq!((&verdict["ok"], &verdict["files_compared"]), (&false.into(), &1.into()));
    assert_eq!(verdict["problems"][0]["path"], root.to_str().unwrap());
    let restore = restore.finish();
    assert!(restore.stdout.contains("projects does not respond") && restore.stdout.contains("present"), "{restore:?}");
    restore.fails(1);
}

#[test]
fn status_warns_of_an_archive_on_a_fuse_mount() {
    let Some(namespace) = Namespace::new() else { return };
    if !has_prerequisite("bindfs", Command::new("bindfs").arg("--version").output().is_ok()) {
        return;
    }
    let home = Home::new();
    Claude::new("s1").say(&home, "one");
    home.sync();
    let has_warning = || namespace.run(&home, &["status", "--json"]).ok().contains(r#""kind":"network_mount""#);
    assert!(!has_warning());
    let _server = namespace.shell(r#"exec bindfs -f --no-allow-other "$0" "$0""#, &home.join(".local/share"));
    wait_until("status warns of the mount", has_warning);
    assert!(namespace.run(&home, &["status"]).ok().contains("move it to a local disk"));
}

#[test]
fn the_daemon_leaves_out_a_mount_while_it_hangs() {
    let Some(namespace) = Namespace::new() else { return };
    let (home, mut claude) = (Home::new(), Claude::new("mounted"));
    claude.say(&home, "1 before");
    let daemon = namespace.enter(|words| home.watch_under(words, &["--poll", "--interval", "0.1"]));
    home.wait_for_rows(PROMPTS, &["1 before"]);

    let root = home.join(".claude/projects");
    let server = namespace.hang(&root);
    claude.say(&home, "3 hidden");
    say_in_codex(&home, 1, "2 local");
    home.wait_for_rows(PROMPTS, &["1 before", "2 local"]);
    daemon.wait_for_log(&format!("{}: it does not respond", root.display()));
    assert!(namespace.run(&home, &["status"]).ok().contains("projects, not responding"));

    namespace.restore(&root, server);
    home.wait_for_rows(PROMPTS, &["1 before", "2 local", "3 hidden"]);
    assert!(unresponsive_roots(&home.output(&["status", "--json"])).is_empty());

    let _server = namespace.hang(&root);
    daemon.stop().ok();
}

#[test]
fn a_named_folder_that_hangs_at_the_start_is_read_once_it_responds() {
    let Some(namespace) = Namespace::new() else { return };
    let home = Home::new();
    Claude::new("mounted").say(&home, "remote");
    say_in_codex(&home, 1, "local");
    let folder = home.join("copy");
    fs::rename(home.join(".claude"), &folder).unwrap();
    let server = namespace.hang(&folder);

    let root = format!("claude={}", folder.display());
    let _daemon = namespace.enter(|words| home.watch_under(words, &["--root", &root]));
    home.wait_for_rows(PROMPTS, &["local"]);
    namespace.restore(&folder, server);
    home.wait_for_rows(PROMPTS, &["local", "remote"]);
    assert_eq!(home.json(&["status"])["roots"][0]["path"], folder.join("projects").to_str().unwrap());
}

#[test]
fn reads_that_hang_on_every_worker_cost_only_their_root() {
    let home = fixtures::installed("opencode");
    let root = home.join(".local/share/opencode");
    // SQLite opens a database's journal, and opening a FIFO blocks until it has a writer.
    let journals: Vec<_> = (0..9).map(|number| root.join(format!("copy{number}.db-journal"))).collect();
    for journal in &journals {
        fs::copy(root.join("opencode.db"), journal.with_extension("db")).unwrap();
        nix::unistd::mkfifo(journal, Mode::S_IRWXU).unwrap();
    }
    let daemon = home.watch(&[]);
    daemon.wait_for_log(&format!("{}: it does not respond", root.display()));
    Claude::new("local").say(&home, "local");
    home.wait_for_rows("SELECT id FROM sessions", &["local"]);
    assert_eq!(unresponsive_roots(&home.output(&["status", "--json"])), [root]);

    for journal in &journals {
        let _writer = OpenOptions::new().read(true).write(true).open(journal).unwrap();
        fs::remove_file(journal).unwrap();
    }
    home.wait_for_rows("SELECT id FROM sessions ORDER BY 1", &["local", "ses_oven", "ses_scale"]);
    wait_until("all is read", || home.json(&["status"])["files_behind"] == 0);
}
