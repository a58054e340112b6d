//! Service files, a real `systemd --user`, upgrades and manual pages.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use crate::support::{Claude, Home, Process, Run, Views, can_unshare, has_prerequisite, write};

/// A folder name with characters that unit files and plists must escape.
const SPECIAL_NAME: &str = r#"my 100%h & <$HOME> "dir"\n"#;

fn print(home: &Home, manager: &str) -> String {
    let mut command = home.command(&["service", "print", "--manager", manager, "--db", "a.db"]);
    command.env("CODEX_HOME", SPECIAL_NAME).env("OPENCODE_DB", "own.db");
    command.env("PGSSLMODE", "verify-full").env("PGSSLROOTCERT", "system");
    command.env("PGPASSFILE", "passwords").env("PGPASSWORD", "hunter2");
    Run::of(command.env("WAKELOG_PG_URL", "postgres://me:hunter2@db/all"), "").ok()
}

#[test]
fn the_plist_parses_and_holds_absolute_paths() {
    let home = Home::new();
    let here = home.path().canonicalize().unwrap();
    let agent = plist::Value::from_reader_xml(print(&home, "launchd").as_bytes()).unwrap();
    let agent = agent.as_dictionary().unwrap();
    let words = agent["ProgramArguments"].as_array().unwrap();
    let words: Vec<_> = words.iter().map(|word| word.as_string().unwrap()).collect();
    assert!(words[0].starts_with('/'));
    assert_eq!(words[1..5], ["watch", "--no-daemon", "--db", here.join("a.db").to_str().unwrap()]);
    let variables = agent["EnvironmentVariables"].as_dictionary().unwrap();
    assert_eq!(variables["CODEX_HOME"].as_string(), here.join(SPECIAL_NAME).to_str());
    assert_eq!(variables["OPENCODE_DB"].as_string(), Some("own.db"), "it is in OpenCode's folder");
    assert!(variables.contains_key("PATH"));
    assert_eq!(variables["PGSSLMODE"].as_string(), Some("verify-full"));
    assert_eq!(variables["PGSSLROOTCERT"].as_string(), Some("system"));
    assert_eq!(variables["PGPASSFILE"].as_string(), here.join("passwords").to_str());

    let packaged = concat!(env!("CARGO_MANIFEST_DIR"), "/packaging/local.wakelog.plist");
    for (key, value) in plist::Value::from_file(packaged).unwrap().as_dictionary().unwrap() {
        assert!(key == "ProgramArguments" || agent[key.as_str()] == *value, "{key}");
    }
}

#[test]
fn no_service_file_holds_a_password_or_a_line_injected_by_a_path() {
    let home = Home::new();
    for manager in ["systemd", "launchd"] {
        assert!(!print(&home, manager).contains("hunter2"));
        let run = home.run(&["service", "print", "--manager", manager, "--db", "a\nUser=root"]);
        assert!(run.fails(1).contains("control characters"));
    }
}

#[test]
fn without_a_manager_nothing_is_installed() {
    let home = Home::new();
    let mut command = home.command(&["service", "install", "--manager", "systemd"]);
    let stderr = Run::of(command.env("PATH", home.path()), "").fails(1);
    assert!(stderr.contains("`wakelog watch` runs without one"), "{stderr}");
    assert!(!home.join(".config/systemd").exists());
    assert!(home.output(&["service", "uninstall"]).contains("not installed"));
}

#[test]
fn installing_warns_of_a_service_on_another_archive_and_of_a_password_that_it_will_not_get() {
    let home = Home::new();
    home.settings("[push]\nurl = 'host=/absent'");
    symlink("/usr/bin/true", home.join("systemctl")).unwrap();
    let mut command = home.command(&["service", "install", "--manager", "systemd"]);
    let run = Run::of(command.env("PATH", home.path()).env("PGPASSWORD", "hunter2"), "");
    for expected in ["has started, but not on", "will not have PGPASSWORD", "`notify = true`"] {
        assert!(run.stderr.contains(expected), "{run:?}");
    }
    assert_eq!(run.ok(), "Installed ~/.config/systemd/user/wakelog.service.\n");
    assert!(!Run::of(&mut command, "").stderr.contains("notify"), "only the first install mentions notifications");
}

#[test]
fn a_real_systemd_installs_restarts_and_uninstalls_it() {
    if !has_prerequisite("systemd", std::path::Path::new("/lib/systemd/systemd").exists()) || !can_unshare() {
        return;
    }
    let (home, mut session) = (Home::new(), Claude::new("s"));
    write(&home.join(SPECIAL_NAME).join("projects/p/s.jsonl"), session.turn("one"));
    write(&home.join("two"), session.turn("two"));
    write(&home.join("three"), session.turn("three"));
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/systemd.sh");
    let wrapper = ["unshare", "-UrmpfCn", "--mount-proc", "--kill-child", "bash", script];
    let mut command = home.command_under(&wrapper, &[]);
    Process::spawn(command.env("SPECIAL_NAME", SPECIAL_NAME)).finish().ok();
    assert_eq!(home.prompts(), ["one", "two", "three"]);
}

#[test]
fn manual_pages_list_the_commands() {
    let home = Home::new();
    assert!(home.output(&["man"]).contains(r"wakelog\-watch(1)"));
    home.output(&["man", "--to", "man1"]);
    let page = std::fs::read_to_string(home.join("man1/wakelog-service-install.1")).unwrap();
    assert!(page.contains("wakelog service install"), "{page}");
}

/// Stands in for launchd on a Mac with no graphical login, on which the label was disabled.
const HEADLESS_LAUNCHCTL: &str = r#"#!/bin/sh
case "$1 $2" in
    *gui/*) exit 125 ;;
    "print "*/local.wakelog | "bootout "*) exit 3 ;;
    "enable user/"*/local.wakelog) touch ~/enabled ;;
    "bootstrap user/"*) [ -e ~/enabled ] && grep -q '<string>Background</string>' "$3" && "$WAKELOG" watch ;;
esac
"#;

#[test]
fn launchd_gets_a_disabled_agent_enabled_and_needs_no_graphical_login() {
    let home = Home::new();
    write(&home.join("launchctl"), HEADLESS_LAUNCHCTL);
    fs::set_permissions(home.join("launchctl"), fs::Permissions::from_mode(0o755)).unwrap();
    let mut command = home.command(&["service", "install", "--manager", "launchd"]);
    command
        .env("PATH", format!("{}:/usr/bin:/bin", home.path().display()))
        .env("WAKELOG", env!("CARGO_BIN_EXE_wakelog"));
    let (installed, stopped) = (Run::of(&mut command, ""), home.output(&["stop"]));
    assert!(installed.ok().contains("local.wakelog.plist") && !stopped.contains("not running"), "{stopped}");
}

#[test]
fn failures_to_start_do_not_grow_the_log_past_its_limit() {
    let (home, limit) = (Home::new(), 1 << 20);
    home.settings("no = 'such setting'");
    write(&home.join("log"), vec![b'\n'; limit - 10]);
    let as_launchd = ["sh", "-c", r#"exec "$@" 2>>log"#, "sh"];
    Run::of(&mut home.command_under(&as_launchd, &["watch", "--no-daemon", "--log", "log"]), "").fails(2);
    let log = fs::read_to_string(home.join("log")).unwrap();
    assert!(log.len() < limit && log.contains("config.toml"));
}

#[test]
fn status_says_how_to_restart_a_daemon_whose_program_was_replaced() {
    let (home, program) = (Home::new(), env!("CARGO_BIN_EXE_wakelog"));
    let installed = ["sh", "-c", r#"cp "$1" wakelog && shift && exec ./wakelog "$@""#, "sh"];
    let _daemon = home.watch_under(&installed, &[]);
    assert_eq!(home.json(&["status"])["daemon"]["outdated"], false);
    fs::copy(program, home.join("new")).unwrap();
    crate::support::age(&home.join("new"), std::time::Duration::from_secs(60));
    fs::rename(home.join("new"), home.join("wakelog")).unwrap();
    assert!(home.output(&["status"]).contains("wakelog stop && wakelog watch"));
}
