//! An agent costs nothing to those who do not use it, and little to those who do.

use std::fs;
use std::path::Path;

use serde_json::json;

use crate::fixtures::{self, lines};
use crate::support::{Claude, Home, Views, write};

fn watches(home: &Home) -> u64 {
    let status = home.json(&["status"]);
    assert_eq!(status["daemon"]["polled"], json!([]));
    status["daemon"]["watches"].as_u64().unwrap()
}

#[test]
fn an_absent_agent_has_no_watch_and_no_line_of_output() {
    let home = Home::new();
    write(&home.join(".claude/projects/p/s.jsonl"), Claude::new("s").turn("Hello"));
    let sync = home.run(&["sync"]);
    let daemon = home.watch(&[]);
    if cfg!(target_os = "linux") {
        assert_eq!(watches(&home), 2);
    }
    let reports = ["status", "sessions", "usage"].map(|command| home.output(&[command])).concat();
    let output = [sync.stdout, sync.stderr, reports, daemon.stop().stderr].concat();
    let output = output.replace(home.path().to_str().unwrap(), "");
    let words: Vec<&str> = output.split(|c: char| !c.is_alphanumeric() && c != '-').collect();
    let named: Vec<_> = fixtures::agents().into_iter().filter(|agent| words.contains(&&**agent)).collect();
    assert_eq!(named, ["claude"], "{output}");
}

/// 8,192 is the lowest limit that kernels come with, and the default budget is half of the limit.
#[test]
fn five_hundred_workspaces_of_vs_code_stay_within_the_smallest_budget() {
    let home = Home::new();
    let workspace = |number| home.join(format!(".config/Code/User/workspaceStorage/{number:032x}"));
    for number in 0..500 {
        let folders = ["chatEditingSessions/a/contents", "GitHub.copilot-chat/transcripts", "chatSessions"];
        folders[..2 + number % 2].iter().for_each(|name| fs::create_dir_all(workspace(number).join(name)).unwrap());
    }
    let _daemon = home.watch(&["--max-watches", "4096"]);
    assert!(watches(&home) <= 1 + 500 + 250);
    let chat = json!({"kind": 0, "v": {"requests": [{"requestId": "r", "message": {"text": "Hello"}}]}});
    write(&workspace(498).join("chatSessions/c1.jsonl"), lines(&[chat]));
    home.wait_for_prompts(&["Hello"]);
}

#[test]
fn the_engine_names_no_agent() {
    let names: Vec<_> = fixtures::agents().iter().map(|agent| format!("\"{agent}\"")).collect();
    let mut paths = Vec::from(
        ["sync", "watch", "store", "daemon"].map(|layer| Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(layer)),
    );
    while let Some(path) = paths.pop() {
        if let Ok(entries) = path.read_dir() {
            paths.extend(entries.map(|entry| entry.unwrap().path()));
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let text = fs::read_to_string(&path).unwrap();
            let code = text.split("#[cfg(test)]").next().unwrap();
            let code: String = code.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
            assert_eq!(names.iter().find(|name| code.contains(*name)), None, "{}", path.display());
        }
    }
}
