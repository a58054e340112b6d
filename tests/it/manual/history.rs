//! The work that the manual's examples look at: a week of three agents in the projects `shop` and `api`.

use std::fs::File;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, UNIX_EPOCH};

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::support::{Claude, Codex, Home, Run, split_last_line, write};

pub const SECRET: &str = "vK8r2mQx7LpT4wZn";

const CART: &str = "\
pub fn total(items: &[Item]) -> Cents {
    let taxed = items.iter().map(|item| item.taxed().round());
    taxed.sum()
}
";
const ROUNDED_EACH: &str = "    let taxed = items.iter().map(|item| item.taxed().round());\n    taxed.sum()";
const ROUNDED_ONCE: &str = "    let exact: Exact = items.iter().map(Item::taxed).sum();\n    exact.round_to_cents()";
const POSTAGE: &str = "
pub fn postage(weight: Grams) -> Cents {
    (weight * PER_GRAM).max(MINIMUM_POSTAGE)
}
";

/// Writes the checkouts and the transcripts. Each is synced by itself, so that events are in a fixed order.
pub fn write_week(home: &Home) {
    let (shop, cart) = (home.join("shop"), CART.replace(ROUNDED_EACH, ROUNDED_ONCE));
    commit(&home.join("api"), "src/checkout.rs", "", "2026-02-20T10:00:00Z", "Add the checkout");
    commit(&shop, "src/cart.rs", CART, "2026-02-20T10:00:00Z", "Add the cart");
    let committed = commit(&shop, "src/cart.rs", &cart, "2026-03-02T10:01:30Z", "Round the total once");
    write(&shop.join("src/cart.rs"), cart + POSTAGE);

    fix_the_cart(home, &committed);
    home.sync();
    add_postage(home);
    home.sync();
    chase_a_failing_test(home);
    home.sync();
    explain_logins(home);
    home.sync();
}

pub fn cart_session(home: &Home) -> Claude {
    Chat::new("b8a1abcd-1a69-46c7-8da4-f9fc3c6da5d7", &home.join("shop"), "2026-03-02T09:14:00Z").claude
}

fn fix_the_cart(home: &Home, committed: &str) {
    let mut chat = Chat::of(cart_session(home));
    let failure = "thread 'cart::total' panicked at src/cart.rs:31:5:\nassertion failed: expected 1999, got 1998";
    chat.prompt("The cart total is a cent short");
    chat.shell("cargo test", &format!("Exit code 101\n{failure}"), false);
    let edit =
        json!({"file_path": home.join("shop/src/cart.rs"), "old_string": ROUNDED_EACH, "new_string": ROUNDED_ONCE});
    chat.call("Edit", edit, "The file has been updated.", true, json!({"originalFile": CART}));
    let passes: String = (1..=600).map(|case| format!("test cart::rounding::case_{case} ... ok\n")).collect();
    chat.shell("cargo test", &(passes + "test result: ok. 600 passed; 0 failed"), true);
    chat.reply("Tax was rounded for each item. It is now rounded once, on the total.");
    chat.pause(45);
    chat.prompt("Do refunds have the same fault? If not, commit it");
    chat.shell("rg -n 'round' src/refund.rs", "12:    cart::total(items).round_to_cents()", true);
    chat.shell("git commit -am 'Round the total once'", committed, true);
    chat.reply("No, refunds use the same total. The fix is committed.");
    chat.save(home);
}

fn add_postage(home: &Home) {
    let mut thread =
        Thread::new("019cb4e2-7d10-7a52-9c3e-5b1f08a4d6e9", &home.join("shop"), time("2026-03-03T14:20:00Z"));
    let added: String = POSTAGE.lines().map(|line| format!("+{line}\n")).collect();
    let patch = format!("*** Begin Patch\n*** Update File: src/cart.rs\n@@\n }}\n{added}*** End Patch");
    let output = "Success. Updated the following files:\nM src/cart.rs";
    thread.say("user", "Light parcels should pay the minimum postage");
    thread.item(json!({"type": "custom_tool_call", "name": "apply_patch", "call_id": "call_1", "input": patch}));
    thread.item(json!({"type": "custom_tool_call_output", "call_id": "call_1", "output": output}));
    thread.say("assistant", "Postage is now charged by weight, and is never less than the minimum.");
    thread.finish(Value::Null);
    thread.save(home);
}

fn chase_a_failing_test(home: &Home) {
    let mut chat = Chat::new("4379d1bf-52c0-4e8b-a1d7-30c96be2f514", &home.join("api"), "2026-03-04T16:40:00Z");
    chat.prompt("Why does the checkout test keep failing?");
    for _ in 0..4 {
        chat.shell("cargo test checkout", "Exit code 101\nerror: relation \"orders\" does not exist", false);
    }
    chat.shell("cat .env", &format!("DB_NAME=api_test\nDB_PASSWORD={SECRET}"), true);
    chat.shell("make migrate", "Applied 3 migrations", true);
    chat.shell("cargo test checkout", "test result: ok. 4 passed; 0 failed", true);
    chat.reply("The test database lacked its migrations. Run `make migrate` before the tests.");
    chat.save(home);
}

fn explain_logins(home: &Home) {
    let (folder, start, end) = (home.join(".gemini/tmp/api"), "2026-03-05T11:05:00.000Z", "2026-03-05T11:05:20.000Z");
    let tokens = json!({"input": 41_200, "output": 900, "cached": 0, "thoughts": 300, "tool": 0, "total": 42_400});
    let lines = [
        json!({"sessionId": "9e3f07c2-6b14-4d09-8f25-c7a1e05d93b8", "startTime": start, "lastUpdated": start, "kind": "main"}),
        json!({"id": "u1", "timestamp": start, "type": "user", "content": [{"text": "When does a login expire?"}]}),
        json!({"id": "r1", "timestamp": end, "type": "gemini", "model": "gemini-2.5-pro", "tokens": tokens,
            "content": "After 30 days, unless a request renews it before then."}),
    ];
    write(&folder.join(".project_root"), home.join("api").to_str().unwrap());
    let text = lines.map(|line| format!("{line}\n")).concat();
    save(&folder.join("chats/session-2026-03-05T11-05-9e3f07c2.jsonl"), &text, time(end));
}

/// The home folder of an earlier machine, in `~/old-disk`.
pub fn write_old_disk(home: &Home) {
    let mut chat =
        Chat::new("5f0c2a71-93de-4b60-b7c8-1e4a6d20f835", Path::new("/Users/ann/blog"), "2025-11-18T20:10:00Z");
    chat.prompt("Add a feed to the blog");
    chat.reply("The feed is at /feed.xml.");
    let path = chat.claude.path(home);
    save(&home.join("old-disk").join(path.strip_prefix(home.path()).unwrap()), &chat.lines, chat.claude.now);
}

pub fn write_colleague(home: &Home) {
    let mut chat =
        Chat::new("c61d94e0-2f7a-4c15-9b38-8d05a7e3f1c6", Path::new("/home/bob/api"), "2026-03-05T15:30:00Z");
    chat.prompt("Make the checkout retry a declined card");
    chat.shell("cargo test checkout", "test result: ok. 5 passed; 0 failed", true);
    chat.reply("A declined card is now tried once more.");
    chat.save(home);
}

/// Sessions of a few minutes ago: Codex has reported its limits, and Claude Code has asked a question.
pub fn write_present(home: &Home) {
    let start = Timestamp::now() - SignedDuration::from_mins(2);
    let mut thread = Thread::new("019cd07a-41b3-7e86-a2f9-6c80d3b5e147", &home.join("shop"), start);
    // Half an hour more than is shown, so that the shown time lasts through the test.
    let resets_at = (start + SignedDuration::from_mins(49 * 60 + 30)).as_second();
    thread.say("user", "List the untested functions");
    thread.say("assistant", "Only `postage` has no test.");
    thread.finish(json!({"primary": {"used_percent": 91, "window_minutes": 10_080, "resets_at": resets_at}}));
    thread.save(home);

    let mut chat = Chat::new("e27b50c9-8a36-4f71-b4d2-95c1f6a08e3d", &home.join("api"), &start.to_string());
    chat.prompt("Add refunds to the checkout");
    let question = json!({"questions": [{"question": "Should a refund include the postage?", "options": []}]});
    chat.call("AskUserQuestion", question, "", true, Value::Null);
    chat.lines = split_last_line(&chat.lines).0.to_owned();
    chat.save(home);
    home.sync();
}

fn time(text: &str) -> Timestamp {
    text.parse().unwrap()
}

fn save(path: &Path, lines: &str, modified: Timestamp) {
    write(path, lines);
    File::open(path)
        .unwrap()
        .set_modified(UNIX_EPOCH + Duration::from_secs(modified.as_second().cast_unsigned()))
        .unwrap();
}

/// Commits one file, and returns the first line that git prints.
fn commit(checkout: &Path, file: &str, content: &str, at: &str, subject: &str) -> String {
    let git = |args: &[&str]| {
        let mut git = Command::new(which::which("git").unwrap());
        git.args(["-c", "user.name=Ann", "-c", "user.email=ann@example.com"]).args(args).current_dir(checkout);
        git.env_clear().envs([("GIT_CONFIG_NOSYSTEM", "1"), ("GIT_AUTHOR_DATE", at), ("GIT_COMMITTER_DATE", at)]);
        Run::of(&mut git, "").ok()
    };
    write(&checkout.join(file), content);
    git(&["init", "--initial-branch=main", "--object-format=sha1"]);
    git(&["add", file]);
    git(&["commit", "-m", subject]).lines().next().unwrap().to_owned()
}

/// A Claude Code session whose context grows and is cached as a real one's is.
struct Chat {
    claude: Claude,
    lines: String,
    context: u32,
    cached: u32,
}

impl Chat {
    fn new(id: &str, folder: &Path, start: &str) -> Self {
        Self::of(Claude { cwd: folder.to_str().unwrap().to_owned(), now: time(start), ..Claude::new(id) })
    }

    fn of(claude: Claude) -> Self {
        Self { claude, lines: String::new(), context: 18_000, cached: 0 }
    }

    fn prompt(&mut self, text: &str) {
        self.lines += &self.claude.prompt(text);
    }

    /// Waits until the provider's cache has expired.
    fn pause(&mut self, minutes: i64) {
        self.claude.now += SignedDuration::from_mins(minutes);
        self.cached = 0;
    }

    fn reply(&mut self, text: &str) {
        self.respond(json!({"type": "text", "text": text}), "end_turn");
    }

    fn shell(&mut self, command: &str, output: &str, succeeds: bool) {
        self.call("Bash", json!({"command": command}), output, succeeds, Value::Null);
    }

    fn call(&mut self, tool: &str, input: Value, output: &str, succeeds: bool, recorded: Value) {
        let id = format!("toolu_{}_{}", &self.claude.id[..8], self.claude.count);
        self.respond(json!({"type": "tool_use", "id": id, "name": tool, "input": input}), "tool_use");
        let result = json!({"type": "tool_result", "tool_use_id": id, "content": output, "is_error": !succeeds});
        let line = self.claude.line("user", json!({"role": "user", "content": [result]}));
        self.lines += &line.replacen('{', &format!(r#"{{"toolUseResult":{recorded},"#), 1);
    }

    fn respond(&mut self, block: Value, stop: &str) {
        self.claude.now += SignedDuration::from_secs(12);
        self.context += 6_500;
        let usage = json!({"input_tokens": 4, "output_tokens": 620, "cache_read_input_tokens": self.cached,
            "cache_creation_input_tokens": self.context - self.cached});
        self.cached = self.context;
        let id = format!("msg_{}_{}", &self.claude.id[..8], self.claude.count);
        let message = json!({"id": id, "role": "assistant", "model": "claude-sonnet-4-5", "content": [block],
            "stop_reason": stop, "usage": usage});
        self.lines += &self.claude.line("assistant", message);
    }

    fn save(&self, home: &Home) {
        save(&self.claude.path(home), &self.lines, self.claude.now);
    }
}

/// A Codex thread of one turn.
struct Thread {
    codex: Codex,
    lines: String,
}

impl Thread {
    fn new(id: &str, folder: &Path, start: Timestamp) -> Self {
        let mut codex = Codex::new(0);
        (codex.id, codex.now) = (id.to_owned(), start);
        let lines = codex.line("session_meta", json!({"id": id, "cwd": folder, "source": "cli"}))
            + &codex.line("turn_context", json!({"model": "gpt-5", "cwd": folder}));
        Self { codex, lines }
    }

    fn item(&mut self, item: Value) {
        self.codex.now += SignedDuration::from_secs(12);
        self.lines += &self.codex.line("response_item", item);
    }

    fn say(&mut self, role: &str, text: &str) {
        let kind = if role == "user" { "input_text" } else { "output_text" };
        self.item(json!({"type": "message", "role": role, "content": [{"type": kind, "text": text}]}));
        if role == "user" {
            self.lines += &self.codex.line("event_msg", json!({"type": "user_message", "message": text}));
        }
    }

    fn finish(&mut self, limits: Value) {
        let tokens = json!({"input_tokens": 64_000, "cached_input_tokens": 22_000, "output_tokens": 3_100});
        let info = json!({"total_token_usage": tokens, "last_token_usage": tokens});
        self.lines +=
            &self.codex.line("event_msg", json!({"type": "token_count", "info": info, "rate_limits": limits}));
        self.lines += &self.codex.line("event_msg", json!({"type": "task_complete"}));
    }

    fn save(&self, home: &Home) {
        save(&self.codex.path(home), &self.lines, self.codex.now);
    }
}
