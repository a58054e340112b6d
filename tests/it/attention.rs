//! The feed kind `attention`, and the sessions that are `waiting`.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::fixtures::lines;
use crate::support::{Claude, Codex, Home, Views, append, split_last_line, write};

/// The line of a question, and that of its answer.
pub fn question(claude: &mut Claude, text: &str) -> (String, String) {
    let input = json!({"questions": [{"question": text, "options": []}]});
    let both = claude.call("AskUserQuestion", input, "User responded: yes", true);
    let (asked, answered) = split_last_line(&both);
    (asked.to_owned(), answered.to_owned())
}

pub fn api_error(claude: &mut Claude, kind: &str, text: &str) -> String {
    let message = json!({"role": "assistant", "model": "<synthetic>", "content": [{"type": "text", "text": text}]});
    claude.line("assistant", message).replacen('{', &format!(r#"{{"isApiErrorMessage":true,"error":"{kind}","#), 1)
}

/// Each event as its reason, whether it is pending, and its text.
fn events(home: &Home) -> Vec<String> {
    let text = |event: &Value, field: &str| event[field].as_str().unwrap_or_default().to_owned();
    let events = home.json_lines(&["feed", "--kind", "attention"]);
    events
        .iter()
        .map(|event| format!("{} {} {}", text(event, "reason"), event["pending"], text(event, "text")))
        .collect()
}

fn activity(home: &Home) -> Vec<Value> {
    home.json_lines(&["sessions", "--active"]).iter().map(|session| session["activity"].clone()).collect()
}

#[test]
fn a_question_raises_one_event_and_waits_until_it_is_answered() {
    let (home, mut claude) = (Home::new(), Claude::live("s1"));
    let path = claude.path(&home);
    append(&path, claude.prompt("Choose a glaze"));
    let (_daemon, feed) = (home.watch(&[]), home.spawn(&["feed", "--kind", "attention", "--follow", "--json"]));
    let (asked, answered) = question(&mut claude, "Matt or gloss?");
    append(&path, asked);
    feed.wait_for_stdout("Matt or gloss?");
    append(&path, claude.shell("ls", "a call made at the same time", true));
    home.output(&["sync", "--full"]);
    assert_eq!(
        (events(&home), activity(&home)),
        (vec!["question true Matt or gloss?".to_owned()], vec![json!("waiting")])
    );
    assert!(home.output(&["sessions", "--active"]).contains("waiting: question"));

    append(&path, answered);
    home.sync();
    assert_eq!(
        (events(&home), activity(&home)),
        (vec!["question false Matt or gloss?".to_owned()], vec![json!("working")])
    );
    home.output(&["forget", "s1", "--yes"]);
    assert_eq!(home.value("SELECT count(*) FROM waits"), "0");
}

#[test]
fn a_question_that_was_answered_or_left_behind_raises_nothing() {
    let (home, mut claude) = (Home::new(), Claude::live("s1"));
    let opening = claude.prompt("Choose a glaze");
    let ((asked, answered), (abandoned, _)) = (question(&mut claude, "Matt?"), question(&mut claude, "Gloss?"));
    write(&claude.path(&home), opening + &asked + &answered + &abandoned + &claude.prompt("Never mind"));
    assert_eq!((events(&home), activity(&home)), (vec![], vec![json!("working")]));
}

#[test]
fn a_plan_waits_beyond_the_idle_timeout_and_a_fork_does_not_repeat_it() {
    let (home, half_an_hour) = (Home::new(), SignedDuration::from_mins(30));
    let mut claude = Claude { now: Timestamp::now() - half_an_hour, ..Claude::new("s1") };
    let both =
        claude.prompt("Plan the firing") + &claude.call("ExitPlanMode", json!({"plan": "Heat slowly."}), "", true);
    let (pending, fork) = (split_last_line(&both).0, claude.fork("s2"));
    write(&claude.path(&home), pending);
    crate::support::age(&claude.path(&home), half_an_hour.unsigned_abs());
    assert_eq!(activity(&home), ["waiting"]);
    write(&fork.path(&home), fork.replay(&claude, pending));
    assert_eq!(events(&home), ["plan true Heat slowly."]);
}

#[test]
fn only_an_error_about_a_limit_waits_and_only_until_the_next_prompt() {
    let (home, mut claude) = (Home::new(), Claude::live("s1"));
    let path = claude.path(&home);
    append(&path, claude.prompt("Fire it") + &api_error(&mut claude, "unknown", "API Error: 500"));
    assert_eq!(events(&home), [""; 0]);
    append(&path, claude.prompt("Explain quotas") + &claude.reply("You hit your usage limit when…"));
    assert_eq!(events(&home), [""; 0]);
    append(&path, claude.prompt("Again") + &api_error(&mut claude, "rate_limit", "Back at 3pm"));
    append(&path, claude.prompt("<command-name>/rate-limit-options</command-name>"));
    assert_eq!((events(&home), activity(&home)), (vec!["limit true Back at 3pm".to_owned()], vec![json!("waiting")]));
    append(&path, claude.prompt("Go on"));
    assert_eq!(events(&home), ["limit false Back at 3pm"]);
}

#[test]
fn leaving_the_session_ends_the_wait_at_a_limit() {
    for command in ["/exit", "/quit", "/clear"] {
        let (home, mut claude) = (Home::new(), Claude::live("s1"));
        append(&claude.path(&home), claude.prompt("Go") + &api_error(&mut claude, "rate_limit", "Later"));
        assert_eq!(events(&home), ["limit true Later"]);
        append(&claude.path(&home), claude.prompt(&format!("<command-name>{command}</command-name>")));
        assert_eq!(events(&home), ["limit false Later"], "{command}");
    }
}

#[test]
fn a_subagent_waits_only_until_its_parent_goes_on() {
    for has_result in [true, false] {
        let (home, mut parent) = (Home::new(), Claude::live("s1"));
        let (path, opening) = (parent.path(&home), parent.prompt("Survey"));
        let mut subagent = Claude { now: parent.now + SignedDuration::from_millis(1100), ..parent.fork("sub") };
        let call = parent.call("Task", json!({"prompt": "Look"}), "Stopped", true);
        append(&path, opening + split_last_line(&call).0);
        let lines = subagent.prompt("Look") + &api_error(&mut subagent, "rate_limit", "Later");
        append(&path.with_extension("").join("subagents/agent-a1.jsonl"), lines);
        assert_eq!(events(&home), ["limit true Later"]);

        parent.now += SignedDuration::from_secs(5);
        let result = json!([{"type": "tool_result", "tool_use_id": "toolu_s1_1", "content": "Stopped"}]);
        let content = if has_result { result } else { json!("Never mind") };
        append(&path, parent.line("user", json!({"role": "user", "content": content})));
        assert_eq!(events(&home), ["limit false Later"], "{has_result}");
    }
}

#[test]
fn codex_waits_at_a_plan_and_at_a_limit_that_ends_its_turn() {
    let full = json!({"type": "token_count", "rate_limits": {"primary": {"used_percent": 100, "window_minutes": 300}}});
    let error = json!({"message": "Try later.", "codex_error_info": "usage_limit_exceeded"});
    let plan = json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "<proposed_plan>\nWeave"}]});
    let done = |reply: Option<&str>| json!({"type": "task_complete", "last_agent_message": reply});
    for (payloads, expected) in [
        (vec![full.clone(), json!({"type": "task_complete", "error": error})], &["limit true Try later."][..]),
        (vec![full.clone(), done(None)], &["limit true [usage limit reached]"]),
        (vec![full, done(Some("Paid for with credit."))], &[]),
        (vec![plan, done(None)], &["plan true <proposed_plan>\nWeave"]),
    ] {
        let (home, mut codex) = (Home::new(), Codex::new(1));
        append(&codex.path(&home), codex.header() + &codex.turn("Weave"));
        for payload in payloads {
            append(
                &codex.path(&home),
                codex.line(if payload["type"] == "message" { "response_item" } else { "event_msg" }, payload),
            );
        }
        assert_eq!(events(&home), expected);
    }
}

#[test]
fn copilot_waits_for_permission_until_it_is_given() {
    let home = Home::new();
    let path = home.join(".copilot/session-state/s/events.jsonl");
    let event =
        |kind: &str, data: Value| json!({"type": kind, "id": kind, "timestamp": Timestamp::now(), "data": data});
    let call = json!({"toolCallId": "c1", "name": "bash", "arguments": {"command": "make"}});
    let log = [
        event("user.message", json!({"content": "Build it"})),
        event("assistant.message", json!({"toolRequests": [call]})),
        event("permission.requested", json!({"permissionRequest": {"kind": "shell", "toolCallId": "c1"}})),
    ];
    append(&path, lines(&log));
    assert_eq!((events(&home), activity(&home)), (vec!["approval true make".to_owned()], vec![json!("waiting")]));
    append(&path, lines(&[event("permission.completed", json!({"toolCallId": "c1"}))]));
    assert_eq!(activity(&home), ["working"]);
    home.output(&["sync", "--full"]);
    assert_eq!(events(&home), ["approval false make"]);
}

#[test]
fn cline_waits_at_an_ask_that_is_its_last_entry() {
    let home = Home::new();
    let path = home.join(".config/Code/User/globalStorage/saoudrizwan.claude-dev/tasks/t/ui_messages.json");
    let mut entries = Vec::new();
    let mut events_after = |more: &[(&str, &str, &str)]| {
        for (side, kind, text) in more {
            entries
                .push(json!({"ts": 1_780_000_000_000 + entries.len() as u64, "type": side, *side: kind, "text": text}));
        }
        write(&path, json!(entries).to_string());
        events(&home)
    };
    let request = ("say", "api_req_started", "{}");
    assert_eq!(
        events_after(&[("say", "task", "Sand it"), request, ("ask", "command", "sand")]),
        ["approval true sand"]
    );
    let asked = [request, ("ask", "followup", r#"{"question":"Finer?"}"#)];
    assert_eq!(events_after(&asked), ["approval false sand", "question true Finer?"]);
    assert_eq!(events_after(&[("say", "user_feedback", "Yes")])[1], "question false Finer?");
}
