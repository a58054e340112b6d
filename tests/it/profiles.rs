//! Second profiles, such as `~/.claude-work`.

use std::fs;

use crate::folders::moved;
use crate::support::{Claude, Codex, Home, Run, Views, wait_until, write};

fn say_in(home: &Home, folder: &str, prompt: &str) {
    write(&home.join(format!("{folder}/projects/-p/{prompt}.jsonl")), Claude::new(prompt).turn(prompt));
}

/// The roots that `status` lists, relative to the home folder.
fn roots(home: &Home) -> Vec<String> {
    let prefix = format!("{}/", home.path().display());
    let relative = |root: &serde_json::Value| root["path"].as_str().unwrap().replace(&prefix, "");
    home.json(&["status"])["roots"].as_array().unwrap().iter().map(relative).collect()
}

#[test]
fn a_profile_is_found_for_every_agent_that_can_have_one() {
    for (agent, from, to) in [
        ("claude", ".claude", ".claude-work"),
        ("claude", ".claude", ".claude_work"),
        ("codex", ".codex", ".codex-work"),
        ("gemini", ".gemini", ".gemini-work/.gemini"),
        ("copilot", ".copilot", ".copilot-work"),
        ("cursor", ".cursor", ".cursor-work"),
        ("pi", ".pi", ".pi-work"),
        ("pi", ".pi/agent", ".pi-work"),
        ("qwen", ".qwen", ".qwen-work"),
        ("cline", ".cline", ".cline-work"),
    ] {
        let (home, sessions) = moved(agent, from, to);
        home.sync();
        assert_eq!(home.rows("SELECT id FROM sessions ORDER BY id"), sessions, "{to}");
    }
}

#[test]
fn status_lists_each_profile_once_and_no_other_tools_folder() {
    let home = Home::new();
    for folder in [".claude", ".claude-work", ".claudette"] {
        say_in(&home, folder, &folder[1..]);
    }
    write(&home.join(".codex-tools/bin/run"), "");
    write(&home.join(".claude-notes"), "");
    fs::create_dir(home.join(".claude-shared")).unwrap();
    std::os::unix::fs::symlink("../.claude/projects", home.join(".claude-shared/projects")).unwrap();
    assert_eq!(roots(&home), [".claude/projects", ".claude-work/projects"]);
}

#[test]
fn named_roots_turn_off_profiles_and_variables() {
    let home = Home::new();
    for folder in [".claude", ".claude-work", ".office"] {
        say_in(&home, folder, &folder[1..]);
    }
    home.settings("[roots]\nclaude = '~/.claude'");
    Run::of(home.command(&["sync"]).env("CLAUDE_CONFIG_DIR", home.join(".office")), "").ok();
    assert_eq!(home.prompts(), ["claude"]);
}

#[test]
fn a_daemon_picks_up_a_profile_that_appears_later() {
    let home = Home::new();
    home.settings("[roots]\ncodex = []");
    let _daemon = home.watch(&["--interval", "0.1"]);
    let mut codex = Codex::new(1);
    let rollout = codex.path(&home).to_str().unwrap().replace("/.codex/", "/.codex-work/");
    write(rollout.as_ref(), codex.header() + &codex.turn("turned off"));
    say_in(&home, ".claude-work", "first");
    home.wait_for_prompts(&["first"]);
    say_in(&home, ".claude-work", "second");
    home.wait_for_prompts(&["first", "second"]);
    wait_until("status lists the profile", || roots(&home) == [".claude-work/projects"]);
}
