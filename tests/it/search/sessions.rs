//! `wakelog sessions`: ranking by words, folding, sorting and titles.

use serde_json::{Value, json};

use crate::support::{Claude, Home, Views, append, write};

/// A session for each prompt, whose id is its index.
fn home_with(prompts: &[&str]) -> Home {
    let home = Home::new();
    for (index, prompt) in prompts.iter().enumerate() {
        Claude::new(&index.to_string()).say(&home, prompt);
    }
    home
}

fn listed(home: &Home, args: &[&str]) -> Vec<Value> {
    home.json_lines(&[&["sessions"], args].concat())
}

fn ids(home: &Home, args: &[&str]) -> Vec<String> {
    listed(home, args).iter().map(|session| session["id"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn a_session_is_found_from_a_vague_memory() {
    let cases = [
        ("theme crashes", "the theme loader crashed"),
        ("why did the invoices keep failing?", "an invoice fails to print"),
        ("querying", "tune the query"),
        ("runs", "it stopped running"),
        ("linter", "lint is noisy"),
        ("sidbar", "widen the sidebar"),
        ("matarialzed", "the materialized view"),
        ("renderTokenAnd", "see renderTokenAndCost"),
        ("DisplayName", "see projectDisplayName"),
        ("sort_key", "see sortKey"),
        ("retryBudget", "see retry_budget"),
        ("src/ledger.rs", "the ledger is off"),
        ("cafes", "un CAFÉ noir"),
        ("备份数据库的问题", "请把数据库备份"),
        ("C++", "port it to c++ by next spring"),
        ("ctrl-c", "Ctrl-C"),
        ("zep", "the zeppelin docks"),
    ];
    let home = home_with(&cases.map(|(_, prompt)| prompt));
    for (query, prompt) in cases {
        let found = listed(&home, &[query]);
        assert_eq!(found.first().map(|first| &first["passage"]["snippet"]), Some(&json!(prompt)), "{query}");
    }
    assert!(ids(&home, &["xylophone"]).is_empty() && ids(&home, &["=>", "\"*\""]).is_empty());
    assert!(home.run(&["sessions", &"long ".repeat(500)]).fails(2).contains("2000"));
}

#[test]
fn an_exact_match_comes_first_and_others_say_how_they_differ() {
    let home = home_with(&["the theme is dark", "theme crashed", "theme crashes", "crashes of the theme"]);
    assert_eq!(ids(&home, &["theme", "crashes"])[2..], ["1", "0"]);
    assert_eq!(ids(&home, &["dark", "\"theme crashes\""]), ["2"], "a quote is exact and required");

    let found = listed(&home, &["thmee", "dark"]);
    assert_eq!(found[0]["corrections"], json!([{"typed": "thmee", "found": "theme"}]));
    assert_eq!([&found[0]["missing_words"], &found[1]["missing_words"]], [&json!([]), &json!(["dark"])]);
    assert!(home.output(&["sessions", "thmee", "dark"]).contains("(theme for thmee; without dark)"));
}

#[test]
fn words_count_across_turns_subagents_and_the_agents_title() {
    let (home, mut claude) = (home_with(&["the cache", "a ledger"]), Claude::new("parent"));
    let path = claude.say(&home, "warm the cache");
    home.sync();
    // Another session writes between the turns, so that this one's steps are not consecutive.
    Claude::new("between").say(&home, "unrelated");
    home.sync();
    claude.say(&home, "now the invoices");
    append(&path, format!("{}\n", json!({"type": "custom-title", "customTitle": "Quarterly close"})));
    claude.delegate(&home, "audit the ledger", 0);

    let first = &listed(&home, &["cache", "ledger"])[0];
    assert_eq!([&first["id"], &first["missing_words"]], [&json!("parent"), &json!([])]);
    let passage = &home.json(&["sessions", "invoice"])["passage"];
    assert_eq!([&passage["session_id"], &passage["turn"]], [&json!("parent"), &json!(2)]);
    let step = home.json(&["show", "parent", "--around", &passage["position"].to_string(), "-C", "0"]);
    assert_eq!(step["text"], "now the invoices");
    assert_ne!(home.json(&["sessions", "audit"])["passage"]["session_id"], "parent");
    assert_eq!(home.json(&["sessions", "quarterly"])["passage"], Value::Null);
    assert!(ids(&home, &["cache", "--agent", "codex"]).is_empty());

    home.output(&["forget", "between", "--yes"]);
    assert!(ids(&home, &["unrelatde"]).is_empty());
    assert_eq!(ids(&home, &["invoice"]), ["parent"]);
}

#[test]
fn an_archive_of_format_1_is_ranked_alike_before_and_after_its_upgrade() {
    let home = Home::with_format(1);
    let prompt = home.value("SELECT text FROM messages WHERE role = 'user' ORDER BY length(text) DESC LIMIT 1");
    let before = ids(&home, &["--no-sync", "--limit", "1", &prompt]);
    home.sync();
    assert!(before.len() == 1 && before == ids(&home, &["--limit", "1", &prompt]));
}

#[test]
fn a_folded_list_has_the_cost_that_usage_gives_and_can_be_sorted() {
    let (home, mut parent, mut busy) = (Home::new(), Claude::new("parent"), Claude::new("busy"));
    parent.say(&home, "plan the move");
    parent.delegate(&home, "count the boxes", 48);
    append(&busy.path(&home), busy.prompt("move it") + &busy.prompt("faster") + &busy.turn("and back"));

    assert_eq!(ids(&home, &[]).len(), 3, "without a flag, JSON lists subagents");
    assert_eq!(ids(&home, &["--no-subagents"]), ["busy", "parent"]);
    assert_eq!(ids(&home, &["--sort", "cost"]), ["parent", "busy"]);
    assert_eq!(ids(&home, &["--sort", "prompts"]), ["busy", "parent"]);
    assert_eq!(ids(&home, &["--sort", "cost", "move", "faster"]), ["busy"]);

    let folded = home.json(&["sessions", "--no-subagents", "--since", "2026-03-04"]);
    let usage = &home.json(&["usage", "--by", "session"])["rows"][0];
    assert!(folded["subagents"] == 1 && folded["cost_usd"].as_f64() > Some(0.0));
    assert_eq!(
        [&folded["id"], &folded["cost_usd"], &folded["total_tokens"]],
        [&usage["key"], &usage["cost_usd"], &usage["total_tokens"]]
    );
}

fn command(name: &str, arguments: &str) -> String {
    format!("<command-name>{name}</command-name>\n<command-args>{arguments}</command-args>")
}

#[test]
fn a_title_is_the_first_prompt_that_has_a_subject() {
    let cases: &[(&[&str], &str)] = &[
        (&["/mode", "ls -la", "git status", "Hi there!", "fix lint", "now push it to the remote"], "fix lint"),
        (&[&command("/review", ""), "yes please", "commit this"], "/review"),
        (&[&command("/debug", "the hooks are slow"), "add some timing"], "/debug the hooks are slow"),
        (&[&command("/debug", "- why are the hooks slow?")], "why are the hooks slow?"),
        (&[&command("/compact", "keep the test plan"), "add some timing"], "add some timing"),
        (&["Implement the following plan:\n\n# Plan: Split the cart\n\n## Context\nIt is big."], "Split the cart"),
        (&["## Task\nSplit the cart\n```sh\nmake\n```"], "Task Split the cart make"),
        (&["[Image #1]", "[Image #2] Why is a[0] red?\n[image/png, 5120 bytes, 1f0c93ab]"], "Why is a[0] red?"),
        (&["/srv/app is full", "and now?"], "/srv/app is full"),
        (&["#12 is back", "and now?"], "#12 is back"),
        (&["修复购物车", "then the rest"], "修复购物车"),
        (&["ls"], "ls"),
        (
            &["ls -la src tests docs", "npm test", "continue from where you left off", "继续", "test", "fix lint"],
            "fix lint",
        ),
        (&["/login page is blank in Safari", "and now?"], "/login page is blank in Safari"),
        (&["hi", "https://example.com/issues/7", "yes"], "https://example.com/issues/7"),
    ];
    let home = Home::new();
    // A sync after each round of prompts, so that titles must change as sessions grow.
    let mut sessions = Vec::from_iter((0..cases.len()).map(|index| Claude::new(&format!("{index:02}"))));
    for round in 0..6 {
        for (claude, (prompts, _)) in sessions.iter_mut().zip(cases) {
            prompts.get(round).map(|prompt| claude.say(&home, prompt));
        }
        home.sync();
    }
    assert_eq!(home.rows("SELECT title FROM sessions ORDER BY id"), Vec::from_iter(cases.iter().map(|case| case.1)));
}

#[test]
fn stored_sessions_gain_better_titles_without_their_transcripts() {
    let home = Home::new();
    let mut vague = Claude::new("a");
    let prompts = vague.turn("ls") + &vague.turn("review this branch");
    write(&vague.path(&home), prompts.replace("\"main\"", "\"fast-cart\""));
    for (id, title) in [("b", "### Cart speed"), ("c", "/mode")] {
        let path = Claude::new(id).say(&home, "speed up the cart");
        append(&path, format!("{}\n", json!({"type": "ai-title", "aiTitle": title})));
    }
    let expected = ["review this branch (fast-cart)", "Cart speed", "speed up the cart"];
    home.sync();
    assert_eq!(home.rows("SELECT title FROM sessions ORDER BY id"), expected);

    std::fs::remove_dir_all(home.join(".claude/projects")).unwrap();
    home.tamper(
        "UPDATE session_rows SET title = iif(name = 'a', 'ls', iif(name = 'b', '### Cart speed', '/mode'));
         UPDATE session_rows SET claims = (SELECT claims FROM session_rows WHERE name = 'b') WHERE name = 'c';
         UPDATE originals SET parser = parser - 1",
    );
    home.sync();
    assert_eq!(home.rows("SELECT title FROM sessions ORDER BY id"), expected);
}
