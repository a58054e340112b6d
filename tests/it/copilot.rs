//! What Copilot CLI's files yield.

use serde_json::{Value, json};

use crate::fixtures::{self, endings, lines, synced_by_line};
use crate::support::{Home, Views, write};
use crate::views::{calls, described, messages, results, usage};

const MAIN: &str = "c0b10001-0000-4000-8000-000000000000";
const OLD: &str = "c0b10002-0000-4000-8000-000000000000";
const FLAT: &str = "c0b10003-0000-4000-8000-000000000000";
const LOG: &str = ".copilot/session-state/s/events.jsonl";

fn event(second: u8, kind: &str, data: Value) -> Value {
    json!({"id": format!("e{second}"), "timestamp": format!("2026-03-02T14:00:{second:02}Z"), "type": kind, "data": data})
}

#[test]
fn only_what_was_typed_is_a_prompt() {
    let home = fixtures::synced("copilot");
    assert_eq!(
        messages(&home, MAIN),
        [
            "user|Fix the Sunday sailings",
            "thinking|Tests first.",
            "assistant|Checking.",
            "system|Follow the style guide",
            "system|Keep going",
            "assistant|Fixed.",
            "command|!git status",
            "system|clean",
            "system|Sailings were fixed.",
            "user|[/home/dev/ferry/map.png]",
            "assistant|A map.",
        ]
    );
    assert_eq!(endings(&home, MAIN), ["completed", "next_prompt", "interrupted"]);
    assert_eq!(endings(&home, OLD).last().unwrap(), "failed");
}

#[test]
fn a_call_is_stored_once_with_its_status() {
    let home = fixtures::synced("copilot");
    assert_eq!(
        calls(&home, MAIN),
        [
            "bash|shell|npm test|error|4",
            "apply_patch|edit|sailings.ts|ok|NULL",
            "view|read|gone.ts|error|NULL",
            "bash|shell|git push|denied|NULL",
            "task|agent|Check the tides|ok|NULL",
            "rg|search|sunday|pending|NULL",
        ]
    );
    assert_eq!(results(&home, MAIN)[2], "No such file");
}

#[test]
fn a_subagent_is_a_session_of_its_own() {
    let (home, subagent) = (fixtures::synced("copilot"), format!("k5@{MAIN}"));
    assert_eq!(described(&home, &subagent), format!("{MAIN}|ferry|/home/dev/ferry|timetable|Check the tides"));
    assert_eq!(messages(&home, &subagent), ["task|Check the tides", "assistant|Tides are fine."]);
    assert_eq!(calls(&home, &subagent), ["glob|search|*.csv|ok|NULL"]);
    assert_eq!(usage(&home, &subagent), ["gpt-5-mini|NULL|7|NULL|NULL", "gpt-5-mini|NULL|3|NULL|NULL"]);
}

#[test]
fn a_shutdown_that_repeats_the_whole_session_adds_only_what_is_new() {
    assert_eq!(
        usage(&fixtures::synced("copilot"), MAIN),
        [
            "gpt-5|NULL|50|NULL|NULL",
            "gpt-5|NULL|10|NULL|NULL",
            "gpt-5|300|NULL|600|100",
            "gpt-5-mini|80|NULL|0|0",
            "gpt-5|NULL|5|NULL|NULL",
            "gpt-5|200|NULL|300|0",
        ]
    );
}

#[test]
fn a_shutdown_for_one_run_counts_in_full_and_a_killed_run_has_no_input() {
    assert_eq!(
        usage(&fixtures::synced("copilot"), OLD),
        [
            "gpt-5|NULL|4|NULL|NULL",
            "gpt-5|100|NULL|0|0",
            "gpt-5|NULL|6|NULL|NULL",
            "gpt-5|250|NULL|50|0",
            "gpt-5|NULL|2|NULL|NULL",
        ]
    );
}

#[test]
fn counters_that_were_reset_count_in_full() {
    let shutdown = |second, input, output| {
        let usage = json!({"inputTokens": input, "outputTokens": output});
        event(second, "session.shutdown", json!({"modelMetrics": {"m": {"usage": usage}}}))
    };
    let home = Home::new();
    write(&home.join(LOG), lines(&[shutdown(1, 900, 10), shutdown(2, 200, 30)]));
    home.sync();
    assert_eq!(usage(&home, "s"), ["m|900|NULL|NULL|NULL", "m|200|NULL|NULL|NULL"]);
}

#[test]
fn the_title_comes_from_the_workspace_and_the_directory_from_the_log() {
    let home = fixtures::synced("copilot");
    assert_eq!(described(&home, MAIN), "NULL|ferry|/home/dev/ferry|timetable|Sailings: Sunday's gap");
    assert_eq!(described(&home, OLD), "NULL|ferry|/home/dev/ferry|timetable|Ports and piers");
    assert_eq!(described(&home, FLAT), "NULL|ferry|/home/dev/ferry|timetable|Count the gulls");
}

#[test]
fn the_folder_is_preferred_to_the_flat_file() {
    let home = fixtures::synced("copilot");
    let path = home.rows(&format!("SELECT path FROM sessions WHERE id = '{OLD}'")).concat();
    assert!(path.ends_with(&format!("{OLD}/events.jsonl")), "{path}");
    assert_eq!(messages(&home, OLD)[..3], ["user|List the ports", "assistant|Two.", "user|And the piers"]);
}

#[test]
fn lines_that_a_rewind_removes_are_kept() {
    let prompt = |second, text| event(second, "user.message", json!({"content": text}));
    let home = Home::new();
    for log in [[prompt(1, "one"), prompt(2, "two")], [prompt(1, "one"), prompt(3, "three")]] {
        write(&home.join(LOG), lines(&log));
        home.sync();
    }
    assert_eq!(messages(&home, "s"), ["user|one", "user|two", "user|three"]);
}

const TOKENS: &str = "SELECT sum(input_tokens), sum(output_tokens), sum(cache_read_tokens) FROM usage";

fn write_log_with_two_shutdowns(home: &Home) {
    let run = |second| {
        let counts = json!({"inputTokens": 100, "outputTokens": 7, "cacheReadTokens": 40});
        [
            event(second, "assistant.message", json!({"content": "Moored.", "outputTokens": 7})),
            event(second + 1, "session.shutdown", json!({"modelMetrics": {"m": {"usage": counts}}})),
        ]
    };
    write(&home.join(LOG), lines(&[run(1), run(3)].concat()));
}

fn add_requests(home: &Home, count: usize) {
    std::fs::create_dir_all(home.join(".copilot/session-state")).unwrap();
    let database = rusqlite::Connection::open(home.join(".copilot/session-store.db")).unwrap();
    let table = "CREATE TABLE IF NOT EXISTS assistant_usage_events (id INTEGER PRIMARY KEY,
        session_id, model, input_tokens, output_tokens, cache_read_tokens, created_at);";
    let row = "INSERT INTO assistant_usage_events VALUES (NULL, 's', 'm', 1000, 7, 400, '2026-03-02 14:00:01');";
    database.execute_batch(&format!("{table}{}", row.repeat(count))).unwrap();
}

#[test]
fn the_databases_requests_replace_shutdowns_whichever_comes_first() {
    let steps: [fn(&Home); 2] = [write_log_with_two_shutdowns, |home| add_requests(home, 3)];
    for order in [[0, 1], [1, 0]] {
        let home = Home::new();
        for step in order {
            steps[step](&home);
            home.sync();
        }
        assert_eq!(home.rows(TOKENS), ["1800|14|1200"]);
        assert_eq!(home.rows("SELECT DISTINCT at FROM usage WHERE input_tokens"), ["2026-03-02T14:00:01.000Z"]);

        std::fs::remove_file(home.join(".copilot/session-store.db")).unwrap();
        home.output(&["restore", "s"]);
        std::fs::remove_dir_all(home.database().parent().unwrap()).unwrap();
        home.sync();
        assert_eq!(home.rows(TOKENS), ["1800|14|1200"]);
    }
}

#[test]
fn the_databases_counts_may_be_text_or_floats() {
    let home = Home::new();
    write_log_with_two_shutdowns(&home);
    add_requests(&home, 2);
    let database = rusqlite::Connection::open(home.join(".copilot/session-store.db")).unwrap();
    database.execute("UPDATE assistant_usage_events SET input_tokens = '1000', cache_read_tokens = 400.0", []).unwrap();
    home.sync();
    assert_eq!(home.rows(TOKENS), ["1200|14|800"]);
}

#[test]
fn the_daemon_follows_the_database_and_nothing_else_beside_the_root() {
    let home = Home::new();
    write_log_with_two_shutdowns(&home);
    write(&home.join(".copilot/other.jsonl"), lines(&[event(1, "user.message", json!({"content": "x"}))]));
    let daemon = home.watch(&[]);
    home.wait_for_rows(TOKENS, &["120|14|80"]);
    add_requests(&home, 2);
    home.wait_for_rows(TOKENS, &["1200|14|800"]);
    daemon.stop();
    assert_eq!(home.rows("SELECT id FROM sessions"), ["s"]);
}

/// The counts of request `number`: 1000 + `number` in, of which 400 were cached, and `number` out.
fn counts(number: u32) -> Value {
    json!({"model": "m", "apiCallId": "same", "inputTokens": 1000 + number, "outputTokens": number, "cacheReadTokens": 400})
}

/// Three requests: a reply, a subagent's reply and a compaction. The shutdown repeats the first two.
fn log_with_requests() -> Vec<Value> {
    let of_subagent = |mut event: Value| {
        event["agentId"] = "k".into();
        event
    };
    let totals = json!({"inputTokens": 2003, "outputTokens": 3, "cacheReadTokens": 800});
    vec![
        event(1, "session.usage_record", json!({"usage": counts(1)})),
        event(2, "assistant.message", json!({"content": "Moored.", "apiCallId": "same"})),
        of_subagent(event(3, "session.usage_record", json!({"usage": counts(2)}))),
        of_subagent(event(4, "assistant.message", json!({"content": "Tied.", "apiCallId": "same"}))),
        event(5, "model.model_call_success", json!({})),
        event(6, "session.compaction_complete", json!({"summaryContent": "Boats.", "compactionTokensUsed": counts(3)})),
        event(7, "session.shutdown", json!({"modelMetrics": {"m": {"usage": totals}}})),
    ]
}

/// Makes a new database with the requests of these numbers, each a millisecond after its second.
fn replace_database(home: &Home, requests: &[(u32, u8)]) {
    let path = home.join(".copilot/session-store.db");
    write(&path, "");
    add_requests(home, 0);
    let database = rusqlite::Connection::open(path).unwrap();
    for (number, second) in requests {
        let values = format!("{}, {number}, 400, '2026-03-02T14:00:{second:02}.001Z'", 1000 + number);
        database.execute(&format!("INSERT INTO assistant_usage_events VALUES (NULL, 's', 'm', {values})"), []).unwrap();
    }
    home.sync();
}

#[test]
fn logged_requests_count_once_with_or_without_the_database() {
    let home = synced_by_line(LOG, &log_with_requests());
    assert_eq!(home.rows(TOKENS), ["1806|6|1200"]);
    assert_eq!(usage(&home, "k@s"), ["m|NULL|2|NULL|NULL"]);
    replace_database(&home, &[(1, 1), (2, 3), (3, 6)]);
    assert_eq!(home.rows(TOKENS), ["1806|6|1200"]);
}

#[test]
fn a_database_that_was_made_again_replaces_no_stored_request() {
    let (home, mut log) = (Home::new(), log_with_requests());
    write(&home.join(LOG), lines(&log));
    replace_database(&home, &[(1, 1), (2, 3), (3, 6)]);
    log.push(event(20, "session.usage_record", json!({"usage": counts(4)})));
    write(&home.join(LOG), lines(&log));
    replace_database(&home, &[(4, 20)]);
    assert_eq!(home.rows(TOKENS), ["2410|10|1600"]);
}

#[test]
fn a_new_database_continues_the_restored_requests_of_an_earlier_version() {
    let home = Home::new();
    write_log_with_two_shutdowns(&home);
    replace_database(&home, &[(1, 1), (2, 2), (3, 3)]);
    std::fs::remove_dir_all(home.join(".copilot")).unwrap();
    home.output(&["restore", "s"]);
    replace_database(&home, &[(4, 20)]);
    assert_eq!(home.value("SELECT sum(input_tokens) FROM usage"), "2410");
}

#[test]
fn reparsing_replaces_a_stored_shutdown_total_with_the_requests() {
    let home = Home::new();
    write(&home.join(LOG), lines(&log_with_requests()));
    home.sync();
    let contents = home.contents();
    std::fs::remove_dir_all(home.join(".copilot")).unwrap();
    // The first parser gave the first input key to the shutdown, on the last line.
    home.tamper(
        "UPDATE responses SET input = 1203, digest = 0, at = at + 6000, start = 9999 WHERE input = 601;
         UPDATE originals SET parser = 1, newest_parser = 1",
    );
    home.sync();
    assert_eq!(home.contents(), contents);
}
