//! Where agents' files are looked for, and where they are not.

use crate::fixtures;
use crate::support::{Claude, Home, Run, Views, write};

const SESSIONS: &str = "SELECT id FROM sessions ORDER BY id";
const STORAGE: &str = ".config/Code/User/globalStorage";

/// A home with one folder of an agent's fixtures moved to another path, and the session ids that it
/// should yield.
pub fn moved(agent: &str, from: &str, to: &str) -> (Home, Vec<String>) {
    let (usual, home) = (Home::new(), Home::new());
    for file in fixtures::files(agent) {
        if let Ok(below) = file.path.strip_prefix(from) {
            file.install(&usual);
            fixtures::File { path: std::path::Path::new(to).join(below), text: file.text.clone() }.install(&home);
        }
    }
    usual.sync();
    let sessions = usual.rows(SESSIONS);
    assert!(!sessions.is_empty(), "no fixture lies in {from}");
    (home, sessions)
}

#[test]
fn the_folder_that_a_variable_names_is_read_as_well_as_the_usual_one() {
    for (agent, variable, from, to) in [
        ("claude", "CLAUDE_CONFIG_DIR", ".claude", "x"),
        ("codex", "CODEX_HOME", ".codex", "x"),
        ("gemini", "GEMINI_CLI_HOME", ".gemini", "x/.gemini"),
        ("copilot", "COPILOT_HOME", ".copilot", "x"),
        ("cursor", "CURSOR_CONFIG_DIR", ".cursor", "x"),
        ("pi", "PI_CODING_AGENT_DIR", ".pi/agent", "x"),
        ("pi", "PI_CODING_AGENT_SESSION_DIR", ".pi/agent/sessions/--home-dev-kiln--", "x"),
        ("qwen", "QWEN_HOME", ".qwen", "x"),
        ("qwen", "QWEN_RUNTIME_DIR", ".qwen", "x"),
        ("cline", "CLINE_DIR", ".cline", "x"),
        ("cline", "CLINE_DATA_DIR", ".cline/data", "x"),
        ("cline", "CLINE_SESSION_DATA_DIR", ".cline/data/sessions", "x"),
        ("roo", "XDG_CONFIG_HOME", ".config", "x"),
        ("openclaw", "OPENCLAW_STATE_DIR", ".openclaw", "x"),
        ("hermes", "HERMES_HOME", ".hermes", "x/profiles/work"),
        ("goose", "GOOSE_PATH_ROOT", ".local/share/goose", "x/data"),
        ("droid", "FACTORY_HOME_OVERRIDE", ".factory", "x/.factory"),
        ("kimi", "KIMI_CODE_HOME", ".kimi-code", "x"),
        ("grok", "GROK_HOME", ".grok", "x"),
        ("vibe", "VIBE_HOME", ".vibe", "x"),
        ("openhands", "OPENHANDS_PERSISTENCE_DIR", ".openhands", "x"),
    ] {
        let (home, sessions) = moved(agent, from, to);
        Run::of(home.command(&["sync"]).env(variable, home.join("x")), "").ok();
        assert_eq!(home.rows(SESSIONS), sessions, "{variable}");

        let (home, sessions) = moved(agent, from, from);
        Run::of(home.command(&["sync"]).env(variable, home.join("x")), "").ok();
        assert_eq!(home.rows(SESSIONS), sessions, "{variable} hides the usual folder");
    }
}

#[test]
fn the_other_usual_places_are_found() {
    for (agent, from, to) in [
        ("pi", ".pi", ".omp"),
        ("cline", ".config/Code", "Library/Application Support/Code - Insiders"),
        ("cline", ".config/Code", ".vscode-server/data"),
        ("roo", ".config/Code", "Library/Application Support/Cursor"),
        ("roo", ".config/Code", ".config/VSCodium"),
    ] {
        let (home, sessions) = moved(agent, from, to);
        home.sync();
        assert_eq!(home.rows(SESSIONS), sessions, "{to}");
    }
}

#[test]
fn a_root_may_be_any_folder_on_the_way_to_the_transcripts() {
    let roo = format!("{STORAGE}/rooveterinaryinc.roo-cline");
    for (agent, folders) in [
        ("gemini", &[".gemini", ".gemini/tmp", ".gemini/tmp/orchard"][..]),
        ("copilot", &[".copilot", ".copilot/session-state"]),
        ("cursor", &[".cursor", ".cursor/projects", ".cursor/projects/home-dev-bee-hive/agent-transcripts"]),
        ("pi", &[".pi", ".pi/agent", ".pi/agent/sessions"]),
        ("qwen", &[".qwen", ".qwen/projects", ".qwen/projects/-home-dev-loom"]),
        ("cline", &[".cline", ".cline/data", ".cline/data/sessions"]),
        ("roo", &[&roo, &format!("{roo}/tasks")]),
    ] {
        for folder in folders {
            let (home, sessions) = moved(agent, folder, "x");
            home.output(&["sync", "--root", &format!("{agent}={}", home.join("x").display())]);
            assert_eq!(home.rows(SESSIONS), sessions, "{folder}");
        }
    }
}

#[test]
fn a_project_may_be_named_like_a_folder_that_watchers_exclude() {
    for name in ["tmp", "node_modules", "notes.tmp"] {
        for (agent, from) in [
            ("cursor", ".cursor/projects/home-dev-bee-hive"),
            ("gemini", ".gemini/tmp/orchard"),
            ("qwen", ".qwen/projects/-home-dev-loom"),
            ("pi", ".pi/agent/sessions/--home-dev-kiln--"),
        ] {
            let (home, sessions) = moved(agent, from, &format!("{}/{name}", from.rsplit_once('/').unwrap().0));
            home.sync();
            assert_eq!(home.rows(SESSIONS).len(), sessions.len(), "{agent}: {name}");
        }
    }
}

#[test]
fn the_daemon_reads_a_project_named_tmp_unless_the_user_excludes_it() {
    let home = Home::new();
    write(&home.join(".claude/projects/tmp/a.jsonl"), Claude::new("a").turn("first"));
    home.settings("[watch]\nexclude = 'tmp'");
    assert_eq!(home.sync()["files"], 0);

    home.settings("");
    let _daemon = home.watch(&[]);
    home.wait_for_prompts(&["first"]);
    write(&home.join(".claude/projects/tmp/b.jsonl"), Claude::new("b").turn("second"));
    home.wait_for_prompts(&["first", "second"]);
}

#[test]
fn temporary_files_and_side_logs_are_not_read() {
    let home = Home::new();
    for file in [
        ".claude/projects/p/s/tool-results/out.txt.tmp",
        ".claude/projects/p/tmp/s.jsonl",
        ".claude/projects/p/.git/s.jsonl",
        ".gemini/tmp/p/logs.json",
        ".gemini/tmp/p/chats/session-1.jsonl.tmp-77",
        ".gemini/tmp/p/chats/session-1.jsonl.unreadable-1772460000000",
        ".copilot/session-state/s/session.db",
        ".copilot/session-state/s/inuse.77.lock",
        ".cursor/projects/p/repo.json",
        ".qwen/projects/p/subagents/s/agent-a.jsonl.stream",
        ".cline/data/sessions/s/hooks.jsonl",
        ".cline/data/sessions/s/s.compaction.json",
        &format!("{STORAGE}/saoudrizwan.claude-dev/tasks/1/ui_messages.json.tmp.1772460000000.json"),
    ] {
        write(&home.join(file), "{}\n");
    }
    home.sync();
    assert_eq!(home.rows("SELECT path FROM file_states"), [""; 0]);
}

/// Linux lists the inode of every folder that a process watches.
#[cfg(target_os = "linux")]
#[test]
fn only_folders_that_can_hold_transcripts_are_watched() {
    use std::fs;
    use std::os::unix::fs::MetadataExt;

    let cline = format!("{STORAGE}/saoudrizwan.claude-dev");
    let roo = format!("{STORAGE}/rooveterinaryinc.roo-cline");
    let cases: [(&str, &str, &[&str]); _] = [
        (
            ".gemini",
            "tmp/p/chats/parent",
            &["history", "extensions", "tmp/p/checkpoints", "tmp/p/logs", "tmp/p/memory"],
        ),
        (
            ".copilot",
            "session-state/s",
            &["logs", "pkg", "session-state/s/rewind-snapshots", "session-state/s/checkpoints"],
        ),
        (
            ".cursor",
            "projects/p/agent-transcripts/s/subagents",
            &["extensions", "worktrees", "projects/p/agent-tools", "projects/p/terminals", "projects/p/mcps"],
        ),
        (".openclaw", "agents/main/agent", &["workspace", "state", "agents/main/agent/codex-home"]),
        (".hermes", "profiles/work/sessions", &["logs", "hermes-agent", "profiles/work/skills"]),
        (".kimi-code", "sessions/w/s/agents/main", &["logs", "sessions/.index-dirty", "sessions/w/s/logs"]),
        (".grok", "sessions/p/s", &["logs", "worktrees", "sessions/p/s/terminal"]),
        (".vibe/logs/session", "unified/s/journal", &["active", "plugins", "unified/s/generations"]),
        (".pi/agent", "sessions/--p--", &["bin", "extensions"]),
        (".qwen", "projects/p/subagents/s", &["debug", "tmp", "todos", "projects/p/memory"]),
        (".cline/data", "sessions/s", &["db", "logs"]),
        (&cline, "tasks/1", &["checkpoints", "settings", "tasks/1/checkpoints", "../other.extension"]),
        (&roo, "tasks/1", &["checkpoints", "cache", "tasks/1/checkpoints"]),
    ];
    let home = Home::new();
    let mut folders = Vec::new();
    for (own, entered, others) in cases {
        for folder in others.iter().chain([&entered]) {
            let path = home.join(own).join(folder);
            fs::create_dir_all(&path).unwrap();
            folders.push((path, *folder == entered));
        }
    }
    let daemon = home.watch(&[]);
    let descriptors = fs::read_dir(format!("/proc/{}/fdinfo", daemon.pid())).unwrap();
    let watches: String = descriptors.filter_map(|entry| fs::read_to_string(entry.unwrap().path()).ok()).collect();
    for (path, is_entered) in folders {
        let inode = path.metadata().unwrap().ino();
        assert_eq!(watches.contains(&format!(" ino:{inode:x} ")), is_entered, "{}", path.display());
    }
}
