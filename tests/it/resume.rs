//! `wakelog resume`, with a script in the place of each agent. `tests/live` runs the real ones.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use nix::sys::signal::Signal;

use crate::support::{Claude, Codex, Home, Run, Terminal, wait_until, write};

/// A home whose `claude` and `codex` print their name, folder, profile and arguments, and exit with 7.
fn home_with_agents() -> Home {
    let home = Home::new();
    for agent in ["claude", "codex"] {
        let program = home.join("bin").join(agent);
        write(&program, format!("#!/bin/sh\nprintf '%s|' {agent} \"$(pwd)\" \"$CLAUDE_CONFIG_DIR\" \"$@\"\nexit 7\n"));
        fs::set_permissions(program, fs::Permissions::from_mode(0o755)).unwrap();
    }
    home
}

fn with_agents(home: &Home, command: &mut Command) {
    command.env("PATH", format!("{}:/usr/bin:/bin", home.join("bin").display()));
}

fn resume(home: &Home, args: &[&str]) -> Run {
    let mut command = home.command(&[&["resume"], args].concat());
    with_agents(home, &mut command);
    Run::of(&mut command, "")
}

fn session_in(home: &Home, id: &str, folder: &str) -> Claude {
    fs::create_dir_all(home.join(folder)).unwrap();
    Claude { cwd: home.join(folder).display().to_string(), ..Claude::new(id) }
}

#[test]
fn a_deleted_session_is_restored_and_its_agent_starts_in_its_folder() {
    let home = home_with_agents();
    let mut claude = session_in(&home, "s1", "a shop; $(touch run) 'x'");
    let path = claude.say(&home, "Fix the cart");
    let (started, bytes) = (format!("claude|{}||--resume|s1|", claude.cwd), fs::read(&path).unwrap());
    let run = resume(&home, &["s1"]);
    assert_eq!((run.code, &*run.stdout, &*run.stderr), (7, &*started, ""));

    fs::remove_file(&path).unwrap();
    let run = resume(&home, &["last"]);
    assert_eq!((run.code, &run.stdout), (7, &started));
    assert!(run.stderr.starts_with("restored ~/.claude/projects/"), "{run:?}");
    assert_eq!(fs::read(&path).unwrap(), bytes);
    assert!(!home.join("run").exists());
}

#[test]
fn print_writes_nothing_and_its_line_does_the_same() {
    let home = home_with_agents();
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_wakelog"), home.join("bin/wakelog")).unwrap();
    let mut claude = session_in(&home, "s1", "it's a $shop");
    let path = claude.say(&home, "Fix the cart");
    assert!(resume(&home, &["s1", "--print"]).ok().starts_with("cd "));

    fs::remove_file(&path).unwrap();
    let line = resume(&home, &["s1", "--print"]).ok();
    assert!(!path.exists());
    assert_eq!(home.json(&["resume", "s1"])["resume"], line.trim_end());
    let mut shell = Command::new("/bin/sh");
    with_agents(&home, shell.args(["-c", &line]).env_clear().env("HOME", home.path()));
    assert!(Run::of(&mut shell, "").stdout.ends_with(&format!("claude|{}||--resume|s1|", claude.cwd)));
    assert!(path.exists());
}

#[test]
fn what_is_missing_is_named_before_anything_is_restored() {
    let home = home_with_agents();
    let mut claude = session_in(&home, "s1", "shop");
    let path = claude.say(&home, "Fix the cart");
    home.sync();
    fs::remove_file(&path).unwrap();

    fs::remove_file(home.join("bin/claude")).unwrap();
    let mut command = home.command(&["resume", "s1"]);
    assert!(Run::of(command.env("PATH", home.join("bin")), "").fails(1).contains("`claude` is not on your PATH"));
    fs::remove_dir(&claude.cwd).unwrap();
    assert!(resume(&home, &["s1"]).fails(1).contains(&format!("folder {} does not exist", claude.cwd)));
    assert!(!path.exists());
    assert!(resume(&home, &["s1", "--in", "roo"]).fails(2).contains("choose one of claude, codex"));
    assert!(resume(&home, &["0badc0de"]).fails(1).contains("no session"));
    assert!(resume(&home, &[]).fails(2).contains("needs a terminal"));
}

#[test]
fn a_program_in_the_sessions_folder_is_not_taken_for_the_agent() {
    let home = home_with_agents();
    session_in(&home, "s1", "bin").say(&home, "Fix the cart");
    let run = Run::of(home.command(&["resume", "s1"]).env("PATH", "."), "");
    assert!(run.fails(1).contains("not on your PATH"));
}

#[test]
fn a_session_of_a_second_profile_is_resumed_in_that_profile() {
    let home = home_with_agents();
    let mut claude = session_in(&home, "s1", "shop");
    write(&home.join(".claude-work/projects/-shop/s1.jsonl"), claude.turn("Fix the cart"));
    let profile = home.join(".claude-work").display().to_string();
    assert_eq!(resume(&home, &["s1"]).stdout, format!("claude|{}|{profile}|--resume|s1|", claude.cwd));
}

#[test]
fn another_agent_starts_with_a_masked_handover_that_names_no_file_to_attach() {
    let home = home_with_agents();
    let mut claude = session_in(&home, "s1", "shop");
    claude.say(
        &home,
        &format!(
            "--yolo deploy @~/.ssh/id_rsa with ghp_{} for me@example.com\nnpm i @scope/pkg <<EOF, as in @notes.txt.",
            "Zq7".repeat(12)
        ),
    );
    write(&home.join("shop/notes.txt"), "");
    let run = resume(&home, &["s1", "--in", "codex"]);
    let prompt = run.stdout.strip_prefix(&format!("codex|{}||Carry on", claude.cwd)).expect(&run.stdout);
    assert!(prompt.contains("## Goal") && prompt.contains("[REDACTED]") && !prompt.contains("Zq7"), "{prompt}");
    assert!(
        !prompt.contains(" @~") && prompt.contains("me@example.com\nnpm i @scope/pkg <<EOF, as in \\@notes.txt."),
        "{prompt}"
    );

    let mut codex = Codex::new(1);
    write(&codex.path(&home), codex.header() + &codex.turn("Add a rate limit"));
    assert!(resume(&home, &[&codex.id, "--in", "claude", "--print"]).ok().contains("cd /work/api && claude "));
}

#[test]
fn a_subagent_points_to_its_parent_or_else_to_a_handover() {
    let home = home_with_agents();
    let mut parent = session_in(&home, "s1", "shop");
    write(&parent.path(&home).with_extension("").join("subagents/agent-a1b2c3d4.jsonl"), parent.turn("Count the jars"));
    assert!(resume(&home, &["last"]).fails(1).contains("--in AGENT"));
    let id = home.json(&["sessions"])["id"].as_str().unwrap().to_owned();
    parent.say(&home, "Get some help");
    assert!(resume(&home, &[&id]).fails(1).contains("run `wakelog resume s1`"));
}

/// Three sessions, of which `s3` is the latest.
fn home_to_pick_from() -> Home {
    let home = home_with_agents();
    let prompts =
        ["The theme crashes on startup", "Round the invoice totals", "Rotate the logs \u{1b}]0;owned\u{7} nightly"];
    for (number, prompt) in (1..).zip(prompts) {
        let mut claude = session_in(&home, &format!("s{number}"), "shop");
        claude.now += jiff::SignedDuration::from_hours(number);
        claude.say(&home, prompt);
        claude.say(&home, &format!("Then write note {number}"));
    }
    home
}

fn picker(home: &Home, args: &[&str]) -> Terminal {
    Terminal::start(home, 100, &[&["resume"], args].concat(), |command| with_agents(home, command))
}

#[test]
fn the_picker_ranks_as_a_person_types_and_resumes_on_enter() {
    let home = home_to_pick_from();
    let mut terminal = picker(&home, &[]);
    // The preview is of the latest session, and the first sync ran behind the picker.
    terminal.wait_for("Then write note 3");
    assert!(terminal.screen().contains("owned") && terminal.screen().contains("Round the invoice"));
    terminal.press("\u{1b}[B");
    terminal.wait_for("Then write note 2");
    terminal.press("zzqx");
    terminal.wait_for("No session matches");
    terminal.press("\u{15}crashing themex\u{7f}s");
    terminal.wait_for("Then write note 1");
    assert!(!terminal.screen().contains("invoice"));
    terminal.press("\r");
    assert_eq!(terminal.finish(), 7);
    terminal.wait_for("--resume|s1|");
}

#[test]
fn keys_typed_ahead_of_enter_choose_the_session() {
    let home = home_to_pick_from();
    home.sync();
    let mut terminal = picker(&home, &["--print"]);
    terminal.wait_for("Enter");
    terminal.press("invoices\r");
    assert_eq!(terminal.finish(), 0);
    terminal.wait_for("--resume s2");
    assert!(resume(&home, &["invoices", "--print"]).ok().ends_with("--resume s2\n"));
}

#[test]
fn tab_reads_the_session_and_comes_back_to_the_picker() {
    let home = home_to_pick_from();
    let mut terminal = picker(&home, &["invoice"]);
    terminal.wait_for("Then write note 2");
    terminal.press("\t");
    terminal.wait_for("Resume with: wakelog resume s2");
    terminal.press("q");
    terminal.wait_for("> invoice");
    terminal.press("\u{1b}");
    assert_eq!(terminal.finish(), 1);
}

#[test]
fn the_terminal_is_sound_after_a_resize_ctrl_c_or_a_signal() {
    let home = home_to_pick_from();
    for signal in [None, Some(Signal::SIGTERM)] {
        let mut terminal = picker(&home, &[]);
        terminal.wait_for("Then write note 3");
        terminal.resize(2, 9);
        terminal.press("日本語");
        terminal.press("\u{15}");
        terminal.resize(40, 160);
        wait_until("the keys are listed on the new last row", || {
            terminal.screen().lines().nth(39).is_some_and(|line| line.contains("Enter"))
        });
        match signal {
            Some(signal) => terminal.signal(signal),
            None => terminal.press("\u{3}"),
        }
        assert_eq!(terminal.finish(), 1);
    }
}
