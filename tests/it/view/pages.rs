//! What the server answers, without a browser.

use super::{PNG, SECRET, shop};
use crate::support::{Claude, Home, Viewer, append};

#[test]
fn a_mistake_in_the_address_gets_a_page_that_names_it() {
    let home = shop();
    let viewer = Viewer::logged_in(&home);
    let cases = [
        ("sessions/missing", 404, "missing"),
        ("sessions/cart/steps/999", 400, "no step 999"),
        ("sessions/cart?at=x", 400, "at=x"),
        ("?q=(a&mode=regex", 400, "unclosed group"),
        ("?since=soon", 400, "since=soon"),
        ("usage?agent=clod", 400, "clod"),
        ("files/cart/0", 400, "file"),
        ("sessions/../../etc/passwd", 404, "no such page"),
    ];
    for (route, status, cause) in cases {
        let response = viewer.get(route);
        let (_, main) = response.body.split_once("<main").unwrap();
        assert!(response.status == status && main.contains(cause), "{route}: {} {main}", response.status);
    }
}

#[test]
fn an_empty_archive_says_what_to_do() {
    let home = Home::new();
    let viewer = Viewer::start(&home, &[]).log_in();
    let cases = [
        ("", "no sessions yet"),
        ("usage", "No tokens were used"),
        ("waste", "No waste was found"),
        ("files", "No file was changed"),
        ("status", "--root AGENT=DIR"),
    ];
    for (route, advice) in cases {
        assert!(viewer.page(route).contains(advice), "{route}");
    }
}

#[test]
fn secrets_are_masked_until_they_are_revealed() {
    let home = shop();
    let viewer = Viewer::logged_in(&home);
    let step = home.json_lines(&["grep", "TOKEN="])[0]["position"].clone();
    for route in [
        "sessions/cart?".to_owned(),
        format!("sessions/cart/steps/{step}?"),
        format!("sessions/cart/steps/{step}?part=raw&"),
    ] {
        let masked = viewer.page(&route);
        assert!(masked.contains("TOKEN=") && !masked.contains(SECRET), "{route}");
        assert!(viewer.page(&(route + "reveal=true")).contains(SECRET));
    }
    let found = viewer.page("?q=TOKEN&mode=exact");
    assert!(found.contains("<mark>TOKEN</mark>") && !found.contains(&SECRET[4..]));
}

#[test]
fn a_deleted_session_offers_its_restore_command_and_a_forks_copies_are_marked() {
    let (home, mut first) = (Home::new(), Claude::new("first"));
    let lines = first.turn("Plan the migration");
    append(&first.path(&home), &lines);
    home.sync();
    let mut fork = first.fork("second");
    append(&fork.path(&home), fork.replay(&first, &lines) + &fork.turn("Try it another way"));
    std::fs::remove_file(first.path(&home)).unwrap();
    let viewer = Viewer::logged_in(&home);
    assert!(viewer.page("sessions/first").contains(r#"data-copy="wakelog restore first""#));
    let fork = viewer.page("sessions/second");
    assert!(fork.contains("copied from") && !fork.contains("wakelog restore"), "{fork}");
}

#[test]
fn a_long_session_has_each_step_on_exactly_one_page() {
    let (home, mut session) = (Home::new(), Claude::new("long"));
    append(&session.path(&home), String::from_iter((1..=900).map(|turn| session.turn(&format!("Request {turn}.")))));
    let viewer = Viewer::logged_in(&home);
    let pages = [1, 1500, 2700].map(|at| viewer.page(&format!("sessions/long?at={at}")));
    for step in 1..=2700 {
        let id = format!(r#" id="{step}""#);
        assert_eq!(pages.iter().filter(|page| page.contains(&id)).count(), 1, "step {step}");
    }
    assert!(viewer.page("sessions/long?turn=899").contains("Request 899."));
    assert!(
        !pages[0].contains("<dt>Turns") && viewer.page("sessions/long?totals=true").contains("<dt>Turns</dt><dd>900")
    );
}

#[test]
fn filters_narrow_the_list_and_usage_agrees_with_the_command_line() {
    let home = shop();
    let viewer = Viewer::logged_in(&home);
    let listed = |query| ["cent short", "Atom feed", "rate limiter"].map(|title| viewer.page(query).contains(title));
    assert_eq!(listed("?project=blog&agent="), [false, true, false]);
    assert_eq!(listed("?agent=codex"), [false, false, true]);
    assert_eq!(listed("?model=claude-sonnet-4-5&since=2026-03-02&until=2026-03-02"), [true, true, false]);
    assert_eq!(listed("?since=2026-03-03"), [false; 3]);
    assert_eq!(listed("?machine=elsewhere"), [false; 3]);

    let tokens = &home.json(&["usage", "--project", "shop"])["total"]["total_tokens"];
    assert!(viewer.page("usage?project=shop").contains(&format!("<dt>Tokens</dt><dd>{tokens}</dd>")));
}

#[test]
fn an_export_is_whole_and_masked() {
    let home = shop();
    let file = home.output(&["export", "cart", "--html"]);
    assert!(file.contains(&format!("got 1998\n{}", "linking\n".repeat(3000))));
    assert!(file.contains(&format!("data:image/png;base64,{PNG}")) && file.contains("Find the registry"));
    assert!(file.contains("TOKEN=") && !file.contains(SECRET));
}

#[test]
fn the_script_is_at_most_30_kb() {
    let home = Home::new();
    let size = Viewer::start(&home, &[]).log_in().page("view.js").len();
    assert!((1000..=30_000).contains(&size), "{size}");
}

#[test]
fn a_prompt_keeps_what_markdown_would_drop_and_an_edit_its_result() {
    let (home, mut session) = (Home::new(), Claude::new("s"));
    let typed = ["[ERROR]: refused", "def __init__(self):\n    pass", r"C:\dir\_x\.git", "f(*args, a*b)", "[1]: last"];
    let edit = serde_json::json!({"file_path": "/a.rs", "old_string": "a", "new_string": "b"});
    let lines = session.prompt(&format!("5. five\n9. nine\n\n{}", typed.join("\n\n")));
    append(&session.path(&home), lines + &session.call("Edit", edit, "A warning of the compiler", true));
    let viewer = Viewer::logged_in(&home);
    let page = viewer.page("sessions/s");
    let (_, prompt) = page.split_once("message prompt").unwrap();
    for text in typed.into_iter().chain([r#"<li value="9">"#]) {
        assert!(prompt.contains(text), "{text} is not in {prompt}");
    }
    assert!(!page.contains("in progress"), "the session is old");
    assert!(viewer.page("sessions/s/steps/2?part=body").contains("A warning of the compiler"));
}

#[test]
fn the_list_behind_a_bar_counts_only_its_day() {
    let (home, mut long, mut short) = (Home::new(), Claude::new("long"), Claude::new("short"));
    (0..5).for_each(|_| drop(long.say(&home, "Long work")));
    long.now += jiff::SignedDuration::from_hours(24);
    short.now = long.now;
    long.say(&home, "One more turn");
    (0..2).for_each(|_| drop(short.say(&home, "Short work")));
    let page = Viewer::logged_in(&home).page("?since=2026-03-03&until=2026-03-03&sort=cost");
    assert!(page.find("Short work").unwrap() < page.find("Long work").unwrap());
}

#[test]
fn an_update_leaves_out_the_calls_that_the_page_has_and_a_failure_is_found_on_any_page() {
    let (home, mut session) = (Home::new(), Claude::live("s"));
    let calls =
        session.prompt("Go") + &String::from_iter((0..1200).map(|_| session.shell("make", "earlier output", true)));
    append(&session.path(&home), calls);
    let viewer = Viewer::logged_in(&home);
    let seen = home.journal_length();
    append(&session.path(&home), session.shell("make", "later output", false));
    let update = || viewer.get(&format!("sessions/s?at=1200&after={seen}")).body;
    crate::support::wait_until("the call is stored", || update().contains("later output"));
    assert!(!update().contains("earlier output"));
    assert!(viewer.page("sessions/s?at=1&failure=next").contains(r#"failure focus" id="1202""#));
}

#[test]
fn the_list_counts_the_files_that_a_subagent_changes_while_its_parent_is_quiet() {
    let (home, mut claude) = (Home::new(), Claude::new("s1"));
    let folder = claude.say(&home, "Fix the cart").with_extension("");
    let viewer = Viewer::logged_in(&home);
    assert!(!viewer.page("").contains("1 file"));

    let input = serde_json::json!({"file_path": "/work/shop/cart.rs", "content": "fn total() {}\n"});
    append(&folder.join("subagents/agent-a1.jsonl"), claude.fork("sub").call("Write", input, "done", true));
    home.sync();
    assert!(viewer.page("").contains("1 file"));
}
