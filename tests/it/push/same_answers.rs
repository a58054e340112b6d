//! One suite of questions, which the archive and the server must answer alike.

use std::collections::BTreeSet;

use jiff::SignedDuration;
use serde_json::{Value, json};

use super::server::{Server, server};
use crate::support::{Claude, Home, Views, append, write};
use crate::{fixtures, mcp, view};

/// A home that has pushed everything as it is.
struct Both {
    home: Home,
    _server: Server,
}

impl Both {
    fn new(server: Server, home: Home) -> Self {
        home.settings(&format!("[push]\nurl = '{}'\nmask_secrets = false", server.url()));
        home.output(&["push"]);
        Self { home, _server: server }
    }

    fn outputs(&self, args: &[&str]) -> [String; 2] {
        let [local, team] = ["--no-sync", "--team"].map(|source| self.home.run(&[args, &[source]].concat()));
        assert!(local.code == team.code && matches!(local.code, 0 | 4), "{args:?}: {local:?} {team:?}");
        [local.stdout, team.stdout]
    }

    #[track_caller]
    fn assert_same_text(&self, question: &str) {
        let [local, team] = self.outputs(&Vec::from_iter(question.split(' ')));
        assert_eq!(local, team, "{question}");
    }

    fn answers(&self, args: &[&str]) -> [Vec<Value>; 2] {
        let parse = |line| comparable(serde_json::from_str(line).unwrap());
        self.outputs(&[args, &["--json"]].concat()).each_ref().map(|text| text.lines().map(parse).collect())
    }

    /// Returns the answer.
    #[track_caller]
    fn assert_same(&self, question: &str) -> Vec<Value> {
        let [local, team] = self.answers(&Vec::from_iter(question.split(' ')));
        local.iter().zip(&team).for_each(|(local, team)| assert_eq!(local, team, "{question}"));
        assert_eq!(local.len(), team.len(), "{question}");
        local
    }
}

/// Leaves out what only a server knows, and the last bits of sums that were added in another order.
fn comparable(value: Value) -> Value {
    match value {
        Value::Object(fields) => {
            fields.into_iter().filter(|(name, _)| name != "person").map(|(name, it)| (name, comparable(it))).collect()
        }
        Value::Array(items) => {
            let mut items = Vec::from_iter(items.into_iter().map(comparable));
            // A report has sessions that used exactly the same in no particular order.
            let is_tie = |one: &Value, next: &Value| {
                one["keys"]["session"].is_string() && ["cost_usd", "total_tokens"].iter().all(|&it| one[it] == next[it])
            };
            items.chunk_by_mut(is_tie).for_each(|tied| tied.sort_by_key(|row| row["key"].to_string()));
            items.into()
        }
        Value::Number(number) if number.is_f64() => format!("{:.6e}", number.as_f64().unwrap() * 1.000_000_3).into(),
        other => other,
    }
}

/// Every agent's fixtures, with a fork, a cache rebuild and sessions around midnight.
fn everything() -> Home {
    let home = Home::new();
    fixtures::agents().iter().flat_map(|agent| fixtures::files(agent)).for_each(|file| file.install(&home));
    let mut parent = Claude::new("parent");
    let shared = parent.turn("Naïve caching in src/cart/total.rs") + &parent.turn("Привет мир, 日本語のテスト");
    let mut fork = parent.fork("parent-fork");
    write(&fork.path(&home), fork.replay(&parent, &shared) + &fork.turn("the fork's own caching"));
    let cached = r#""cache_creation_input_tokens":40000,"cache_read_input_tokens":0,"input_tokens""#;
    write(&parent.path(&home), shared);
    for minutes in [7, 900, 1] {
        parent.now += SignedDuration::from_mins(minutes);
        append(
            &parent.path(&home),
            (parent.prompt("Go on") + &parent.reply("Yes")).replace(r#""input_tokens""#, cached),
        );
    }
    parent.delegate(&home, "Measure the caching", 0);
    Claude::live("running").say(&home, "What is the time");
    home.sync();
    // Only an archive can tell that a file without any time was copied, and so list its session last.
    for id in home.rows("SELECT id FROM sessions WHERE started_at IS NULL AND parent_id IS NULL") {
        home.output(&["forget", &id, "--yes"]);
    }
    home
}

#[test]
fn lists_and_totals_are_the_same() {
    let both = Both::new(server!(), everything());
    assert!(both.assert_same("sessions").len() > 20);
    assert_eq!(
        both.assert_same("usage --since 2026-03-02 --until 2026-03-03")[0]["cache_rebuilds"][0]["cause"],
        "pause"
    );
    let filters = [
        "--limit 3",
        "--agent codex,gemini",
        "--project SHOP",
        "--project /work",
        "--since 2026-03-02T09:07:11 --until 2026-03-03T00:07:13",
        "--since 2026-03-02T09:00:03 --until 2026-03-02T09:00:07",
        "--until 2026-03-02T12:00",
        "--since 1h",
    ];
    for filter in filters {
        for command in ["sessions", "sessions --no-subagents", "usage --by session"] {
            both.assert_same(&format!("{command} {filter}"));
        }
    }
    for key in ["updated", "started", "cost", "tokens", "prompts", "calls"] {
        assert_eq!(both.assert_same(&format!("sessions --sort {key} --limit 4")).len(), 4);
    }
    assert_eq!(both.assert_same("sessions --active")[0]["id"], "running");
    for by in ["hour", "day --timezone Asia/Kathmandu", "week,agent", "month,model", "project,machine", "session,day"] {
        both.assert_same(&format!("usage --by {by}"));
    }
    both.assert_same("recap --since 2020-01-01 --until 2026-12-01");
    both.assert_same("recap --since 2026-03-02 --until 2026-03-02 --limit 2");
    for question in
        ["usage", "usage --by project", "usage --by model --csv", "recap --since 2026-03-01 --until 2026-03-09"]
    {
        both.assert_same_text(question);
    }
}

#[test]
fn every_session_reads_the_same() {
    let both = Both::new(server!(), everything());
    // The longest session of each agent, and every fork and parent.
    let ids = both.home.rows(
        "SELECT id FROM (SELECT s.id, max((SELECT count(*) FROM all_messages WHERE session_id = s.id)) FROM sessions s GROUP BY agent)
         UNION SELECT session_id FROM all_messages WHERE inherited OR withdrawn UNION SELECT parent_id FROM sessions WHERE parent_id IN (SELECT id FROM sessions)",
    );
    for id in &ids {
        for command in ["show", "show --outline", "usage --session"] {
            both.assert_same(&format!("{command} {id}"));
        }
    }
    for question in
        ["show last", "show parent-f --turn 2..", "export parent-fork", "usage --session parent --by turn,model"]
    {
        assert!(!both.assert_same(question).is_empty());
    }
    for question in ["export parent", "export parent-fork --brief", "usage --session parent"] {
        both.assert_same_text(question);
    }
    for id in ["paren", "absent"] {
        let errors = ["--no-sync", "--team"].map(|source| both.home.run(&["show", id, source]).fails(1));
        let [local, team] = errors.each_ref().map(|error| error.rsplit_once(": ").unwrap().1);
        assert_eq!(local, team);
    }
}

#[test]
fn searches_find_the_same() {
    let both = Both::new(server!(), everything());
    let words = ["caching", "NAIVE", "total.rs", "cart", "привет", "本語", "\"own caching\"", "the", "fork's caching"];
    for words in words {
        // Relevance depends on the rest of an index, so only the best hit must be in the same place.
        let [local, team] = both.answers(&["search", words, "--in", "prompt,reply", "--limit", "1000"]);
        let sorted = |hits: &[Value]| BTreeSet::from_iter(hits.iter().map(Value::to_string));
        assert!(!local.is_empty(), "{words}");
        assert_eq!(sorted(&local), sorted(&team), "{words}");
    }
    for question in [
        "search caching --in prompt",
        "search make --session parent-fork",
        "search caching --until 2026-03-02",
        "search absent",
    ] {
        both.assert_same(question);
    }
    for words in ["measuring caches", "what did the fork do about caching"] {
        let [local, team] = both.answers(&["sessions", words]);
        assert_eq!((&local[0]["id"], &local[0]["passage"]), (&team[0]["id"], &team[0]["passage"]), "{words}");
    }
}

#[test]
fn diffs_and_an_agents_tools_are_the_same() {
    let both = Both::new(server!(), view::shop());
    assert!(!both.assert_same("show cart --diff").is_empty());
    let clients = [&[][..], &["--team"]].map(|flags| mcp::Client::start(&both.home, flags));
    for (tool, arguments) in [
        ("list_sessions", json!({})),
        ("list_sessions", json!({"query": "atom feeds"})),
        ("search", json!({"query": "cent"})),
        ("grep", json!({"pattern": "regis.ry", "session_id": "cart"})),
        ("outline", json!({"session_id": "cart"})),
        ("read_session", json!({"session_id": "feed"})),
        ("usage", json!({"by": "project"})),
    ] {
        let [local, team] = clients.each_ref().map(|client| comparable(client.call(tool, &arguments)));
        assert!(local["results"].as_array().is_some_and(|results| !results.is_empty()), "{tool}: {local}");
        assert_eq!(local, team, "{tool}");
    }
}
