//! `wakelog usage`

mod explained;
mod saved;

use std::fs;
use std::os::unix::fs::MetadataExt;

use serde_json::{Value, json};

use crate::support::{Claude, Home, append, wait_until, write};

const SONNET: &str = "claude-sonnet-4-5";

pub fn response(claude: &mut Claude, at: &str, model: &str, usage: Value) -> String {
    claude.now = at.parse().unwrap();
    let (id, content) = (format!("msg_{}_{at}_{model}_{usage}", claude.id), json!([{"type": "text", "text": "ok"}]));
    claude.line("assistant", json!({"id": id, "role": "assistant", "model": model, "content": content, "stop_reason": "end_turn", "usage": usage}))
}

/// One session with a response of this many input tokens for each time and model.
pub fn home_with(responses: &[(&str, &str, u32)]) -> Home {
    let (home, mut claude) = (Home::new(), Claude::new("s1"));
    for &(at, model, input) in responses {
        let line = response(&mut claude, at, model, json!({"input_tokens": input, "output_tokens": 0}));
        append(&claude.path(&home), line);
    }
    home
}

pub fn column(home: &Home, args: &[&str], field: &str) -> Vec<String> {
    let report = home.json(&[&["usage"], args].concat());
    let cell = |row: &Value| format!("{} {}", row["key"].as_str().unwrap(), row[field]);
    report["rows"].as_array().unwrap().iter().map(cell).collect()
}

pub const NOON: &str = "2026-03-02T12:00:00Z";

#[test]
fn each_class_of_token_has_its_own_price() {
    let (home, mut claude) = (Home::new(), Claude::new("s1"));
    let writes = json!({"ephemeral_5m_input_tokens": 10_000, "ephemeral_1h_input_tokens": 30_000});
    let usage = json!({"input_tokens": 1000, "cache_read_input_tokens": 60_000, "cache_creation_input_tokens": 40_000, "cache_creation": writes, "output_tokens": 2000});
    write(&claude.path(&home), response(&mut claude, NOON, SONNET, usage));
    let total = &home.json(&["usage"])["total"];
    assert_eq!([&total["cost_usd"], &total["total_tokens"]], [&json!(0.2685), &json!(103_000)]);
}

#[test]
fn a_response_is_priced_by_its_own_size_and_date() {
    let sizes = home_with(&[
        (NOON, SONNET, 200_000),
        (NOON, SONNET, 200_001),
        (NOON, SONNET, 150_000),
        (NOON, SONNET, 100_000),
    ]);
    assert_eq!(column(&sizes, &[], "cost_usd"), ["2026-03-02 2.550006"]);
    let dates = ["2026-03-12T23:59:00Z", "2026-03-13T00:01:00Z"];
    let dates = home_with(&dates.map(|at| (at, "claude-opus-4-6", 300_000)));
    assert_eq!(column(&dates, &[], "cost_usd"), ["2026-03-12 3.0", "2026-03-13 1.5"]);
}

#[test]
fn cached_rates_apply_only_to_the_same_build_and_period() {
    let (home, mut claude) = (Home::new(), Claude::new("s1"));
    let path = claude.path(&home);
    let mut cost_after = |at| {
        append(&path, response(&mut claude, at, "claude-opus-4-6", json!({"input_tokens": 1_000_000})));
        home.json(&["usage"])["total"]["cost_usd"].as_f64().unwrap()
    };
    assert_eq!(cost_after("2026-03-12T23:40:00Z"), 10.0);
    assert_eq!(cost_after("2026-03-13T00:10:00Z"), 15.0, "the surcharge for a long context has ended");

    let file = home.database().with_extension("db.rates.json");
    let (saved, inode) = (fs::read_to_string(&file).unwrap(), || file.metadata().unwrap().ino());
    let first = inode();
    assert_eq!(home.json(&["usage"])["total"]["cost_usd"], 15.0);
    assert_eq!(inode(), first, "nothing had to be looked up");

    for damaged in [saved.replace("\"per_response\":0", "\"per_response\":9"), saved[..20].to_owned()] {
        assert_ne!(damaged, saved);
        write(&file, damaged);
        assert_eq!(home.json(&["usage"])["total"]["cost_usd"], 15.0);
    }

    let other_build = home.join("wakelog");
    fs::copy(env!("CARGO_BIN_EXE_wakelog"), &other_build).unwrap();
    let run_it =
        || home.command_under(&["sh", "-c", "exec ./wakelog usage"], &[]).current_dir(home.path()).output().unwrap();
    // A process that another test is starting may still hold the copy open for writing.
    wait_until("the copy runs", || run_it().status.success());
    assert_ne!(fs::read_to_string(&file).unwrap(), saved);

    home.output(&["forget", "s1", "--yes"]);
    assert!(!file.exists());
}

#[test]
fn days_weeks_and_filters_follow_the_zone() {
    // Los Angeles has 23 hours on 8 March.
    let times = ["2026-03-01T02:00:00Z", "2026-03-08T08:30:00Z", "2026-03-09T06:30:00Z", "2026-03-09T07:30:00Z"];
    let home = home_with(&times.map(|at| (at, SONNET, 1)));
    let in_zone = |args: &[&str]| column(&home, &[&["--timezone", "America/Los_Angeles"], args].concat(), "responses");
    assert_eq!(column(&home, &[], "responses"), ["2026-03-01 1", "2026-03-08 1", "2026-03-09 2"]);
    assert_eq!(in_zone(&[]), ["2026-02-28 1", "2026-03-08 2", "2026-03-09 1"]);
    assert_eq!(in_zone(&["--by", "week"]), ["2026-02-23 1", "2026-03-02 2", "2026-03-09 1"]);
    assert_eq!(in_zone(&["--by", "month"]), ["2026-02 1", "2026-03 3"]);
    assert_eq!(in_zone(&["--since", "2026-03-08", "--until", "2026-03-08"]), ["2026-03-08 2"]);
    assert_eq!(in_zone(&["--limit", "1"]), ["2026-03-09 1"]);

    let local = home.command(&["usage", "--csv"]).env("TZ", "America/Los_Angeles").output().unwrap();
    assert!(String::from_utf8(local.stdout).unwrap().contains("\n2026-02-28,1,"));
    assert!(home.run(&["usage", "--timezone", "Mars/Base"]).fails(2).contains("Europe/Berlin"));
}

#[test]
fn a_model_without_a_price_is_unpriced_until_the_settings_give_one() {
    let names = [
        "claude-sonnet-4-5[1m]",
        "anthropic/claude-sonnet-4.5",
        "us.anthropic.claude-sonnet-4-5-20250929-v1:0",
        "models/gemini-2.5-pro",
        "acme-1",
        "opus",
    ];
    let home = home_with(&names.map(|name| (NOON, name, 100_000)));
    let report = home.json(&["usage"]);
    let unpriced = ["acme-1", "opus"].map(|model| json!({"model": model, "total_tokens": 100_000}));
    assert_eq!(report["unpriced_models"], json!(unpriced));
    assert_eq!(report["total"]["unpriced_tokens"], 200_000);
    assert_eq!(column(&home, &["--by", "model"], "cost_usd")[4..], ["acme-1 null", "opus null"]);
    let table = home.output(&["usage", "--by", "model"]);
    assert!(table.contains("unpriced") && table.contains("≥$") && !table.contains("$0.00"), "{table}");
    assert!(table.contains("wakelog usage --update-prices"), "{table}");

    home.settings("[usage]\naliases.opus = 'claude-opus-4-5'\nprices.acme-1 = { input = 70, output = 1 }");
    assert_eq!(column(&home, &["--by", "model"], "cost_usd")[..2], ["acme-1 7.0", "opus 0.5"]);
    home.settings("[usage]\nprices.acme-1 = { input = -1, output = 1 }");
    assert!(home.run(&["usage"]).fails(2).contains("line 2"));
}

#[test]
fn a_configured_price_table_replaces_the_bundled_one() {
    let home = home_with(&[(NOON, "acme-1", 1_000_000)]);
    home.settings("[usage]\nprice_table = 'prices.json'");
    assert!(home.run(&["usage"]).fails(2).contains("prices.json"));
    let model = json!({"id": "acme-1", "match": {"equals": "acme-1"}, "prices": {"input_mtok": 9, "output_mtok": 1}});
    let provider = json!({"id": "acme", "name": "Acme", "api_pattern": "acme", "model_match": {"contains": "acme"}, "models": [model]});
    write(&home.join(".config/wakelog/prices.json"), format!("\u{feff}[{provider}]"));
    assert_eq!(column(&home, &[], "cost_usd"), ["2026-03-02 9.0"]);
}

#[test]
fn subagents_count_towards_their_parent_and_forks_add_nothing() {
    let (home, mut parent) = (Home::new(), Claude::new("parent"));
    let history = parent.turn("go");
    write(&parent.path(&home), &history);
    write(&parent.fork("zfork").path(&home), history);
    let subagent = parent.path(&home).with_extension("").join("subagents/agent-a1.jsonl");
    write(&subagent, parent.prompt("look") + &parent.reply("found"));

    let report = home.json(&["usage", "--by", "session"]);
    assert_eq!(column(&home, &["--by", "session"], "total_tokens"), ["parent 45"]);
    assert_eq!(report["rows"][0]["subagents"]["total_tokens"], 15);
    assert_eq!(report["total"]["cache_read_tokens"], Value::Null);
    assert_eq!(column(&home, &["--by", "agent"], "input_tokens"), ["claude 30"]);
}

#[test]
fn a_project_name_stays_text_in_a_spreadsheet() {
    let (home, mut claude) = (Home::new(), Claude::new("s1"));
    claude.cwd = "/work/=SUM(1,\"2\")".to_owned();
    claude.say(&home, "@risky");
    let csv = home.output(&["usage", "--by", "project", "--csv"]);
    assert!(csv.starts_with("project,responses,") && csv.contains("\n\"'=SUM(1,\"\"2\"\")\",2,20,10,,,30,"), "{csv}");
    assert!(home.output(&["usage", "--by", "session", "--csv"]).ends_with(",'@risky,,0,0,0.000000\n"));
}

#[test]
fn a_report_on_a_named_archive_writes_nothing_beside_it() {
    let home = Home::new();
    Claude::new("s1").say(&home, "hello");
    fs::create_dir(home.join("safe")).unwrap();
    home.output(&["backup", "safe/copy.db"]);
    assert!(home.json(&["usage", "--db", "safe/copy.db"])["total"]["cost_usd"].is_f64());
    assert_eq!(fs::read_dir(home.join("safe")).unwrap().count(), 1);
}
