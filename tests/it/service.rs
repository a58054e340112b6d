//! Service files, a real `systemd --user`, completions and manual pages.

use std::os::unix::fs::symlink;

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
fn completions_and_manual_pages_list_the_commands_and_flags() {
    let home = Home::new();
    for shell in ["bash", "zsh", "fish"] {
        assert!(home.output(&["completions", shell]).contains("max-watches"), "{shell}");
    }
    assert!(home.output(&["man"]).contains(r"wakelog\-watch(1)"));
    home.output(&["man", "--to", "man1"]);
    let page = std::fs::read_to_string(home.join("man1/wakelog-service-install.1")).unwrap();
    assert!(page.contains("wakelog service install"), "{page}");
}
