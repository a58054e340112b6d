//! What `usage` explains: turns, blocks, cache rebuilds, and one session's cost.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::{column, home_with, response};
use crate::support::{Claude, Codex, Home, append, write};

const SONNET: &str = "claude-sonnet-4-5";
const OPUS: &str = "claude-opus-4-5";

fn cached(read: u32, written: u32) -> Value {
    json!({"input_tokens": 0, "output_tokens": 0, "cache_read_input_tokens": read, "cache_creation_input_tokens": written})
}

fn minute(number: i64) -> String {
    ("2026-03-02T09:00:00Z".parse::<Timestamp>().unwrap() + SignedDuration::from_mins(number)).to_string()
}

/// The rebuilds among responses that are given as minute, model and usage. An empty model stands for a compaction.
fn rebuilds(responses: &[(i64, &str, Value)]) -> Vec<String> {
    let (home, mut claude) = (Home::new(), Claude::new("s1"));
    for (at, model, usage) in responses {
        claude.now = minute(*at).parse().unwrap();
        let line = match *model {
            "" => claude.prompt("So far").replacen('{', r#"{"isCompactSummary":true,"#, 1),
            _ => response(&mut claude, &minute(*at), model, usage.clone()),
        };
        append(&claude.path(&home), line);
    }
    causes(&home.json(&["usage"]))
}

fn causes(report: &Value) -> Vec<String> {
    let cause = |sum: &Value| format!("{} {} {}", sum["cause"].as_str().unwrap(), sum["tokens"], sum["cost_usd"]);
    report["cache_rebuilds"].as_array().unwrap().iter().map(cause).collect()
}

#[test]
fn a_rebuild_has_a_likely_cause_and_counts_only_what_had_been_cached() {
    let (first, again) = ((0, SONNET, cached(0, 100_000)), cached(20_000, 90_000));
    assert_eq!(rebuilds(&[first.clone(), (6, SONNET, again.clone())]), ["pause 80000 0.3"]);
    assert_eq!(rebuilds(&[first.clone(), (4, SONNET, again.clone())]), ["unknown 80000 0.3"]);
    assert_eq!(rebuilds(&[first.clone(), (1, OPUS, again.clone())]), ["model_change 80000 0.5"]);

    let mut for_an_hour = cached(0, 100_000);
    for_an_hour["cache_creation"] = json!({"ephemeral_1h_input_tokens": 100_000});
    assert_eq!(rebuilds(&[(0, SONNET, for_an_hour), (50, SONNET, again.clone())]), ["unknown 80000 0.3"]);
    let title = (1, "claude-haiku-4-5", cached(0, 400));
    assert_eq!(rebuilds(&[first, title, (9, SONNET, again)]), ["pause 80000 0.3"]);
}

#[test]
fn growth_a_compaction_and_a_new_conversation_are_no_rebuilds() {
    let first = (0, SONNET, cached(0, 100_000));
    assert_eq!(rebuilds(&[first.clone(), (9, SONNET, cached(100_000, 90_000))]), [""; 0]);
    assert_eq!(rebuilds(&[first.clone(), (9, "", json!(null)), (10, SONNET, cached(0, 70_000))]), [""; 0]);
    assert_eq!(rebuilds(&[first, (9, SONNET, cached(0, 30_000))]), [""; 0]);
}

#[test]
fn a_rebuild_is_found_across_the_start_of_a_period_and_of_a_fork() {
    let (home, mut parent) = (Home::new(), Claude::new("s1"));
    let history = parent.prompt("Begin") + &response(&mut parent, &minute(1), SONNET, cached(0, 100_000));
    let mut fork = parent.fork("s2");
    write(&parent.path(&home), &history);
    write(
        &fork.path(&home),
        fork.replay(&parent, &history) + &response(&mut fork, &minute(90), SONNET, cached(0, 100_000)),
    );
    let report = home.json(&["usage", "--since", &minute(60)]);
    assert_eq!(
        [&report["total"]["cache_rebuild_tokens"], &report["rows"][0]["cache_rebuild_usd"]],
        [&json!(100_000), &json!(0.375)]
    );
    assert!(home.output(&["usage"]).contains("1 cache rebuild after a pause took 100.0k tokens and $0.38 (50%"));
}

#[test]
fn a_miss_of_an_automatic_cache_is_a_rebuild_at_the_price_of_input() {
    let (home, mut codex) = (Home::new(), Codex::new(1));
    append(&codex.path(&home), codex.header());
    for (at, input, read) in [(1, 90_000, 0), (2, 100_000, 90_000), (30, 110_000, 20_000)] {
        codex.now = minute(at).parse().unwrap();
        let usage = json!({"input_tokens": input, "cached_input_tokens": read, "output_tokens": 1});
        append(
            &codex.path(&home),
            codex.line("token_usage_record", json!({"response_id": format!("r{at}"), "usage": usage})),
        );
    }
    assert_eq!(causes(&home.json(&["usage"])), ["pause 80000 0.1"]);
}

#[test]
fn several_keys_split_rows_in_the_order_given() {
    let home = home_with(&[(&minute(0), SONNET, 1000), (&minute(5), OPUS, 1000), (&minute(70), SONNET, 9000)]);
    assert_eq!(
        column(&home, &["--by", "hour,model", "--timezone", "Asia/Kolkata"], "total_tokens"),
        [
            format!("2026-03-02T14:00,{OPUS} 1000"),
            format!("2026-03-02T14:00,{SONNET} 1000"),
            format!("2026-03-02T15:00,{SONNET} 9000")
        ]
    );
    let report = home.json(&["usage", "--by", "model,hour"]);
    assert_eq!(
        (&report["by"], &report["rows"][1]["keys"]),
        (&json!("model,hour"), &json!({"model": SONNET, "hour": "2026-03-02T10:00"}))
    );
    assert!(home.output(&["usage", "--by", "model,hour", "--csv"]).starts_with("model,hour,responses,"));
    assert!(home.run(&["usage", "--by", "day,day"]).fails(2).contains("day twice"));
}

#[test]
fn a_block_lasts_five_hours_from_the_hour_of_its_first_response_whatever_the_filter() {
    let home = home_with(&[(&minute(40), SONNET, 1), (&minute(299), SONNET, 2), (&minute(370), SONNET, 4)]);
    let mut codex = Codex::new(1);
    write(&codex.path(&home), codex.header() + &codex.turn("Not in a block"));
    let second = "2026-03-02T15:00:00.000Z 4";
    assert_eq!(column(&home, &["--by", "block"], "total_tokens"), ["2026-03-02T09:00:00.000Z 3", second]);
    let later = ["--by", "block", "--since", &minute(200)];
    assert_eq!(column(&home, &later, "total_tokens"), ["2026-03-02T09:00:00.000Z 2", second]);
    assert_eq!(home.json(&["usage", "--by", "block"])["current_block"], json!(null));
}

#[test]
fn the_current_block_has_a_burn_rate() {
    let home = home_with(&[(&(Timestamp::now() - SignedDuration::from_hours(2)).to_string(), OPUS, 2_000_000)]);
    let block = &home.json(&["usage", "--by", "block"])["current_block"];
    assert!((4.9..5.1).contains(&block["usd_per_hour"].as_f64().unwrap()), "{block}");
    assert!((19.5..25.5).contains(&block["projected_cost_usd"].as_f64().unwrap()), "{block}");
    assert!(home.output(&["usage", "--by", "block"]).contains("The current block ends at"));
}

#[test]
fn a_period_without_an_end_leaves_out_responses_from_the_future() {
    let home = home_with(&[(&Timestamp::now().to_string(), SONNET, 1), ("2099-01-01T00:00:00Z", SONNET, 10)]);
    let tokens = |args: &[&str]| home.json(&[&["usage"], args].concat())["total"]["total_tokens"].clone();
    assert_eq!(
        [tokens(&["--since", "1h"]), tokens(&["--since", "1h", "--until", "2100-01-01"]), tokens(&[])],
        [1, 11, 11]
    );
    assert!(home.output(&["usage", "--since", "1h"]).contains("1 response dated in the future"));
}

/// Two turns. The first starts a subagent, which goes on through the second.
fn home_with_subagent() -> Home {
    let (home, mut claude, mut subagent) = (Home::new(), Claude::new("s1"), Claude::new("sub"));
    let first =
        claude.prompt("Survey the shop") + &response(&mut claude, &minute(2), SONNET, json!({"input_tokens": 1000}));
    let second =
        claude.prompt("Mend the till") + &response(&mut claude, &minute(3), SONNET, json!({"input_tokens": 2000}));
    write(&claude.path(&home), first + &second);
    subagent.now = minute(1).parse().unwrap();
    let lines =
        subagent.prompt("Count the shelves") + &response(&mut subagent, &minute(4), OPUS, json!({"input_tokens": 400}));
    write(&claude.path(&home).with_extension("").join("subagents/agent-a1.jsonl"), claude.replay(&subagent, &lines));
    Claude::new("other").say(&home, "Elsewhere");
    home
}

#[test]
fn a_subagent_counts_in_the_turn_that_started_it() {
    let home = home_with_subagent();
    assert_eq!(column(&home, &["--session", "s1"], "total_tokens"), ["1 1400", "2 2000"]);
    assert_eq!(
        column(&home, &["--session", "s1", "--by", "model"], "total_tokens"),
        [format!("{SONNET} 3000"), format!("{OPUS} 400")]
    );
    assert_eq!(column(&home, &["--session", "a1"], "total_tokens"), ["1 400"]);
    assert_eq!(
        column(&home, &["--by", "turn", "--limit", "2"], "prompt"),
        [r#"2 "Mend the till""#, r#"1 "Survey the shop""#]
    );

    let explained = home.json(&["usage", "--session", "s1"]);
    let subagent = &explained["subagents"][0];
    assert_eq!(
        [&subagent["session_id"], &subagent["turn"], &subagent["cost_usd"]],
        [&json!("a1@s1"), &json!(1), &json!(0.002)]
    );
    assert_eq!(explained["models"][1]["model"], OPUS);
    let text = home.output(&["usage", "--session", "s1"]);
    assert!(text.contains("Count the shelves") && text.contains("1.0k tokens at first, 2.0k at most"), "{text}");
    home.run(&["usage", "--session", "missing"]).fails(1);
}

#[test]
fn a_result_stays_in_the_context_until_a_compaction() {
    let (home, mut claude) = (Home::new(), Claude::new("s1"));
    let mut lines = claude.prompt("Read the log") + &claude.shell("cat log", &"word ".repeat(8000), true);
    lines += &response(&mut claude, &minute(1), SONNET, cached(0, 20_000));
    lines += &response(&mut claude, &minute(2), SONNET, cached(20_000, 0));
    lines += &claude.prompt("So far").replacen('{', r#"{"isCompactSummary":true,"#, 1);
    lines += &response(&mut claude, &minute(3), SONNET, cached(0, 3000));
    write(&claude.path(&home), lines);
    let explained = home.json(&["usage", "--session", "last"]);
    let expected = json!({"position": 2, "turn": 1, "name": "Bash", "target": "cat log", "tokens": 10_000, "responses": 2, "cost_usd": 0.0405});
    assert_eq!(explained["tool_results"], json!([expected]));
    assert_eq!(
        [&explained["context"][2]["after_compaction"], &explained["context"][3]["after_compaction"]],
        [false, true]
    );
}

#[test]
fn compactions_are_marked_in_rows_that_an_earlier_parser_stored() {
    let (home, mut codex) = (Home::new(), Codex::new(1));
    write(&codex.path(&home), codex.header() + &codex.line("compacted", json!({"message": ""})));
    home.sync();
    let journal = home.journal_length();
    home.tamper("UPDATE steps SET is_compaction = 0; UPDATE originals SET parser = parser - 1");
    assert_eq!(home.json(&["export", "last"])["steps"][0]["compaction"], true);
    assert_eq!(home.journal_length(), journal + 1, "the session is noted for its saved costs, and no step again");
}
