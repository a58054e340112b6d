//! `wakelog mcp`, through the official SDK's client.

use rmcp::model::{CallToolRequestParams, CallToolResult};
use rmcp::service::RunningService;
use rmcp::transport::TokioChildProcess;
use rmcp::{RoleClient, ServiceExt};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use crate::support::{Claude, Home, Views, wait_until, write};

pub struct Client {
    service: Option<RunningService<RoleClient, ()>>,
    runtime: Runtime,
}

impl Client {
    pub fn start(home: &Home, flags: &[&str]) -> Self {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let command = tokio::process::Command::from(home.command(&[&["mcp"], flags].concat()));
        let service = runtime.block_on(async { ().serve(TokioChildProcess::new(command).unwrap()).await });
        Self { service: Some(service.unwrap()), runtime }
    }

    fn service(&self) -> &RunningService<RoleClient, ()> {
        self.service.as_ref().unwrap()
    }

    /// Returns whether the call failed, and the reply's text.
    pub fn try_call(&self, tool: &'static str, arguments: &Value) -> (bool, String) {
        let request = CallToolRequestParams::new(tool).with_arguments(arguments.as_object().unwrap().clone());
        let CallToolResult { is_error, content, .. } =
            self.runtime.block_on(self.service().call_tool(request)).unwrap();
        (is_error == Some(true), content[0].as_text().unwrap().text.clone())
    }

    /// Calls a tool until the server has finished syncing, and returns that reply.
    pub fn call(&self, tool: &'static str, arguments: &Value) -> Value {
        let mut reply = Value::Null;
        wait_until("the server has synced", || {
            let (failed, text) = self.try_call(tool, arguments);
            assert!(text.len() <= 8_000, "{} bytes", text.len());
            reply = if failed { json!({"warning": text}) } else { serde_json::from_str(&text).unwrap() };
            assert!(!failed || text.contains("syncing"), "{text}");
            reply["warning"].is_null()
        });
        reply
    }

    fn all_pages(&self, tool: &'static str, mut arguments: Value) -> Vec<Value> {
        let mut results = Vec::new();
        loop {
            let page = self.call(tool, &arguments);
            results.extend_from_slice(page["results"].as_array().unwrap());
            arguments["offset"] = page["next_offset"].clone();
            if arguments["offset"].is_null() {
                return results;
            }
        }
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        let _ = self.service.take().map(|service| self.runtime.block_on(service.cancel()));
    }
}

#[test]
fn an_agent_finds_and_reads_earlier_work_as_it_is_written() {
    let home = Home::new();
    let client = Client::start(&home, &[]);
    let tools = client.runtime.block_on(client.service().list_all_tools()).unwrap();
    let mut names: Vec<_> = tools.iter().map(|tool| tool.name.as_ref()).collect();
    names.sort_unstable();
    assert_eq!(
        names,
        ["blame", "grep", "handover", "list_sessions", "outline", "read_session", "read_step", "search", "usage"]
    );
    assert!(tools.iter().all(|tool| tool.annotations.as_ref().unwrap().read_only_hint == Some(true)));
    assert_eq!(client.call("list_sessions", &json!({}))["results"], json!([]));

    let mut claude = Claude::new("s1");
    for prompt in ["one", "two", "three", "rotate the logs", "five"] {
        claude.say(&home, prompt);
    }
    let hit = &client.call("search", &json!({"query": "logs", "agent": ""}))["results"][0];
    let around = json!({"session_id": hit["session_id"], "around": hit["position"], "limit": 3});
    let page = client.call("read_session", &around);
    assert_eq!([&page["about"]["project"], &page["results"][1]["text"]], ["shop", "rotate the logs"]);
    assert_eq!(client.call("usage", &json!({"by": "model"}))["about"]["total"]["total_tokens"], 150);
    assert_eq!(client.call("list_sessions", &json!({"project": "shop"}))["results"][0]["prompts"], 5);
}

#[test]
fn replies_are_bounded_and_their_pages_add_up_to_the_whole() {
    let (home, mut claude) = (Home::new(), Claude::new("s1"));
    let output: String = (0..700).map(|n| format!("row {n} {}\n", "é\"".repeat(20))).collect();
    let prompts: String = (0..30).map(|n| claude.prompt(&format!("topic {n} {}", "word ".repeat(900)))).collect();
    write(&claude.path(&home), prompts + &claude.shell("dump", &output, true));
    let client = Client::start(&home, &[]);

    let rows = client.all_pages("grep", json!({"pattern": "^row", "limit": 9999}));
    assert!(rows.iter().map(|row| &row["text"]).eq(output.lines()));
    let steps = client.all_pages("read_session", json!({"session_id": "last"}));
    assert!(steps.iter().map(|step| &step["position"]).eq(1..=31));
    let hits = client.all_pages("search", json!({"query": "topic", "limit": 7}));
    assert!(hits.iter().map(|hit| &hit["position"]).eq((1..=30).rev()));
    let parts = client.all_pages("read_step", json!({"session_id": "s1", "position": 31}));
    let whole: String = parts.iter().map(|part| part.as_str().unwrap()).collect();
    assert!(parts.len() > 1 && whole.ends_with(&output));
}

#[test]
fn secrets_can_be_neither_read_nor_guessed_unless_revealed() {
    let (home, mut claude) = (Home::new(), Claude::new("s1"));
    let secret = "Zq7".repeat(12);
    let text = format!("deploy with ghp_{secret} now");
    write(&claude.path(&home), claude.prompt(&text) + &claude.shell(&text, &text, true));
    let calls = [
        ("search", json!({"query": "deploy"})),
        ("grep", json!({"pattern": "deploy"})),
        ("list_sessions", json!({})),
        ("list_sessions", json!({"query": "deploying"})),
        ("outline", json!({"session_id": "s1"})),
        ("handover", json!({"session_id": "s1"})),
        ("read_session", json!({"session_id": "s1"})),
        ("read_step", json!({"session_id": "s1", "position": 2})),
        ("usage", json!({"by": "session"})),
    ];
    let (masking, revealing) = (Client::start(&home, &[]), Client::start(&home, &["--reveal"]));
    for (tool, arguments) in &calls {
        let masked = masking.call(tool, arguments).to_string();
        assert!(masked.contains("[REDACTED]") && !masked.contains("Zq7"), "{masked}");
        assert!(revealing.call(tool, arguments).to_string().contains(&secret));
    }
    assert_eq!(masking.call("grep", &json!({"pattern": "ghp_Z"}))["results"], json!([]));
    assert_eq!(masking.call("search", &json!({"query": secret}))["results"], json!([]));
    for part in ["Zq7Zq", "q7Zq7Zq7"] {
        let found = |client: &Client| client.call("list_sessions", &json!({"query": part}))["results"] != json!([]);
        assert_eq!([found(&masking), found(&revealing)], [false, true], "{part}");
    }
}

#[test]
fn an_invalid_argument_is_explained_and_the_server_keeps_running() {
    let home = Home::new();
    Claude::new("s1").say(&home, "hello");
    home.sync();
    let client = Client::start(&home, &["--no-sync"]);
    for (tool, arguments, explanation) in [
        ("grep", json!({"pattern": "("}), "unclosed group"),
        ("search", json!({"query": "x", "since": "soon"}), "12h"),
        ("search", json!({}), "query"),
        ("read_session", json!({"session_id": "nope"}), "no session"),
        ("read_step", json!({"session_id": "s1", "position": 9}), "ends with step 3"),
    ] {
        let (failed, text) = client.try_call(tool, &arguments);
        assert!(failed && text.contains(explanation), "{text}");
    }
    assert_eq!(client.call("grep", &json!({"pattern": "hello"}))["results"][0]["in"], "prompt");
    assert_eq!(home.output(&["mcp"]), "");
}

#[test]
fn a_long_session_is_found_by_a_question_and_understood_in_a_few_replies() {
    let (home, mut claude) = (Home::new(), Claude::new("s1"));
    Claude::new("s2").say(&home, "Round the invoice totals");
    claude.say(&home, "The theme selector crashes on startup");
    (2..=80)
        .for_each(|turn| _ = claude.say(&home, &format!("Adjust colour {turn}. {}", "It is too bright. ".repeat(30))));
    let client = Client::start(&home, &[]);
    let found = &client.call("list_sessions", &json!({"query": "why was the theme crashing?"}))["results"];
    assert_eq!([&found[0]["id"], &found[0]["passage"]["snippet"]], ["s1", "The theme selector crashes on startup"]);

    let handover = client.call("handover", &json!({"session_id": "s1"}));
    assert!(handover["next_offset"].is_null() && handover["results"][0].as_str().unwrap().contains("### Turn 80"));
    let first = client.call("outline", &json!({"session_id": "s1"}));
    let second = client.call("outline", &json!({"session_id": "s1", "offset": first["next_offset"]}));
    let turns = [&first, &second].into_iter().flat_map(|page| page["results"].as_array().unwrap());
    assert!(turns.map(|turn| &turn["turn"]).eq(1..=80));
    assert_eq!(first["about"]["turns"], 80);

    let (_, larger) =
        Client::start(&home, &["--reply-size", "24000", "--no-sync"]).try_call("outline", &json!({"session_id": "s1"}));
    assert!(larger.contains(r#""turn":80"#) && larger.contains(r#""reply":"Done.""#), "{larger}");
}

#[test]
fn blame_gives_the_prompts_behind_a_file_but_not_its_text() {
    let home = Home::new();
    let (file, code) =
        (home.path().canonicalize().unwrap().join("cart.py"), "def tax(price):\n    return price * RATE\n");
    write(&file, format!("typed_by_hand = True\n{code}"));
    let mut claude = Claude::new("s1");
    let edit = json!({"file_path": file, "old_string": "pass\n", "new_string": code});
    let lines =
        [claude.prompt("Add the tax"), claude.remark("The rate is flat."), claude.call("Edit", edit, "done", true)];
    write(&claude.path(&home), lines.concat());
    let client = Client::start(&home, &[]);

    let source = json!({
        "lines": "2-3", "session_id": "s1", "position": 3, "at": "2026-03-02T09:00:03.000Z", "agent": "claude", "prompt": "Add the tax",
    });
    assert_eq!(client.call("blame", &json!({"file": file})), json!({"results": [source]}));
    let line = &client.call("blame", &json!({"file": file, "line": 3}))["results"][0];
    assert_eq!(line["said_before"], "The rate is flat.");
    assert!(line["diff"].as_str().unwrap().contains("-pass\n+def tax(price):"), "{line}");
    assert_eq!(client.call("blame", &json!({"file": file, "line": 1}))["results"], json!([]));
    let (failed, error) = client.try_call("blame", &json!({"file": file, "line": 9}));
    assert!(failed && error.contains("has 3 lines"), "{error}");
}

#[test]
fn one_huge_result_is_cut_to_fit_a_reply() {
    let (home, mut claude) = (Home::new(), Claude::new("s1"));
    let controls = format!("{}\n", "\u{1}".repeat(3000)).repeat(15);
    write(&claude.path(&home), claude.shell(&controls, &format!("{controls}needle\n{controls}"), true));
    let client = Client::start(&home, &[]);
    assert_eq!(client.call("read_session", &json!({"session_id": "s1"}))["results"][0]["name"], "Bash");
    assert_eq!(client.call("grep", &json!({"pattern": "needle", "context": 10}))["results"][0]["text"], "needle");
}

#[test]
fn an_empty_reply_says_what_to_try() {
    let home = Home::new();
    Claude::new("s1").say(&home, "hello");
    let client = Client::start(&home, &[]);
    for (tool, arguments, advice) in [
        ("search", json!({"query": "greetings"}), "list_sessions"),
        ("grep", json!({"pattern": "HELLO"}), "ignore_case"),
        ("list_sessions", json!({"query": "zzqx"}), "other words"),
        ("list_sessions", json!({"project": "shpo"}), "Try shop"),
        ("usage", json!({"agent": "codex"}), "fewer"),
        ("outline", json!({"session_id": "s1", "offset": 5}), "past the end"),
    ] {
        let reply = client.call(tool, &arguments);
        assert!(reply["results"] == json!([]) && reply["hint"].as_str().unwrap().contains(advice), "{tool}: {reply}");
    }
    assert!(client.call("search", &json!({"query": "hello"}))["hint"].is_null());
}

#[test]
fn schemas_suit_strict_clients_and_loose_arguments_are_understood() {
    let home = Home::new();
    Claude::new("s1").say(&home, "hello");
    let client = Client::start(&home, &[]);
    for tool in client.runtime.block_on(client.service().list_all_tools()).unwrap() {
        for (name, property) in tool.input_schema["properties"].as_object().unwrap() {
            let is_plain =
                |keyword: &String| ["type", "description", "enum", "minimum", "default"].contains(&keyword.as_str());
            let has_only_plain =
                property.as_object().unwrap().keys().all(is_plain) && !property.to_string().contains("null");
            assert!(property["type"].is_string() && has_only_plain, "{}: {name}: {property}", tool.name);
        }
    }
    for limit in [json!("1"), json!(1.0)] {
        let arguments =
            json!({"pattern": "E", "ignore_case": "true", "limit": limit, "in": "", "since": null, "context": ""});
        assert_eq!(client.call("grep", &arguments)["next_offset"], 1);
    }
    assert!(client.try_call("grep", &json!({"pattern": "e", "limit": 1.5})).0);
}

#[test]
fn read_step_includes_output_saved_in_a_separate_file() {
    let (home, mut claude) = (Home::new(), Claude::new("s1"));
    write(&claude.path(&home), claude.prompt("go") + &claude.shell("make", "Too large; see b7k2.txt", true));
    write(&claude.path(&home).with_extension("").join("tool-results/b7k2.txt"), "all of it, DB_PASSWORD=Zq7Zq7Zq7x");
    let step = Client::start(&home, &[]).call("read_step", &json!({"session_id": "s1", "position": 2}));
    assert_eq!(step["results"][0], "[Bash]\ncommand: make\n[ok]\nall of it, DB_PASSWORD=[REDACTED]");
}

#[test]
fn an_archive_of_format_1_is_served_as_it_is_and_through_its_upgrade() {
    let home = Home::with_format(1);
    for (flags, format) in [(&["--no-sync"][..], "1"), (&[], "2")] {
        let client = Client::start(&home, flags);
        assert_eq!(client.all_pages("list_sessions", json!({})).len(), 4);
        assert_eq!(client.call("search", &json!({"query": "rounding"}))["results"][0]["session_id"], "parent");
        assert!(!client.all_pages("grep", json!({"pattern": "failed"})).is_empty());
        assert_eq!(client.all_pages("read_session", json!({"session_id": "parent"})).len(), 3);
        assert_eq!(home.value("PRAGMA user_version"), format);
    }
}

#[test]
fn a_running_server_does_not_undo_newer_project_names() {
    let home = Home::new();
    Claude::new("a").say(&home, "hello");
    let client = Client::start(&home, &[]);
    let project = || client.call("list_sessions", &json!({}))["results"][0]["project"].clone();
    assert_eq!(project(), "shop");
    home.settings("[projects]\nshop = 'store'");
    home.sync();
    assert_eq!(project(), "store");
}
