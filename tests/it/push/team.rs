//! What `--team` adds to the archive's answers, and what it refuses.

use std::fs;
use std::net::TcpListener;
use std::time::Duration;

use serde_json::{Value, json};

use super::home_with;
use super::server::{Server, server};
use crate::support::{Claude, Home, Viewer, write};
use crate::{clocks, mcp, view};

/// Ann has pushed the shop's sessions, and Bob one of his own.
fn fill(server: &Server) {
    let (ann, bob) = (view::shop(), Home::new());
    ann.settings("[push]\nname = 'Ann Lee'");
    Claude { cwd: "/home/bob/docs".to_owned(), ..Claude::live("bobs") }.say(&bob, "Explain the cart");
    server.push_as("ann", &ann);
    server.push_as("bob", &bob);
}

/// A machine that has nothing of its own.
fn reader_at(url: &str) -> Home {
    let home = Home::new();
    home.settings(&format!("[push]\nurl = '{url}'"));
    home
}

fn column(rows: &[Value], name: &str) -> Vec<String> {
    rows.iter().map(|row| row[name].as_str().unwrap_or_default().to_owned()).collect()
}

fn keys(report: &Value) -> Vec<String> {
    column(report["rows"].as_array().unwrap(), "key")
}

#[test]
fn a_reader_behind_a_pooler_sees_and_filters_by_person() {
    let server = server!().with_people();
    fill(&server);
    let Some(pooler) = server.start_pooler() else { return };
    let home = reader_at(&pooler.url_of("reader"));

    let report = home.json(&["usage", "--team", "--by", "person,project"]);
    assert_eq!(keys(&report), ["Ann Lee,shop", "Ann Lee,blog", "Ann Lee,api", "bob,docs"]);
    assert_eq!(keys(&home.json(&["usage", "--team", "--by", "project", "--person", "bob"])), ["docs"]);
    assert_eq!(column(&home.json_lines(&["sessions", "--team", "--limit", "2"]), "person"), ["bob", "Ann Lee"]);
    for person in ["ann", "ann lee"] {
        assert_eq!(column(&home.json_lines(&["search", "cart", "--team", "--person", person]), "session_id"), ["cart"]);
    }
    assert!(home.output(&["sessions", "--team"]).contains("PERSON"));
    let shown = home.output(&["show", "bobs", "--team"]);
    assert!(shown.contains("bob · claude") && !shown.contains("wakelog resume"), "{shown}");
    assert!(!home.database().exists());
}

#[test]
fn what_the_server_cannot_answer_is_said() {
    let server = server!().with_people();
    let home = reader_at(&server.url_of("reader", "postgres"));
    assert!(home.run(&["show", "last", "--team"]).fails(1).contains("no session yet"));
    fill(&server);
    for command in ["show cart --full", "export cart", "export cart --json", "export cart --html"] {
        let output = home.output(&Vec::from_iter(command.split(' ').chain(["--team"])));
        assert!(output.contains("only the two ends of this result"), "{command}");
    }
    assert!(!home.output(&["export", "feed", "--team"]).contains("two ends"));
    for (command, reason) in [
        ("search make --in input", "no tool input"),
        ("search =>", "a letter or a digit"),
        ("sessions --file x", "without --team"),
        ("sessions --commit HEAD", "without --team"),
        ("usage --limits", "without --team"),
        ("usage --by block", "without --team"),
        ("usage --by turn", "needs --session"),
        ("show cart --follow", "--follow"),
    ] {
        let error = home.run(&Vec::from_iter(command.split(' ').chain(["--team"]))).fails(2);
        assert!(error.contains(reason), "{command}: {error}");
    }
    assert!(home.run(&["usage", "--by", "person"]).fails(2).contains("needs --team"));
    let (failed, text) = mcp::Client::start(&home, &["--team"]).try_call("grep", &json!({"pattern": "cart"}));
    assert!(failed && text.contains("within one session"), "{text}");
}

#[test]
fn a_reader_of_totals_and_a_push_of_counts_give_figures_without_text() {
    let (server, (quiet, _)) = (server!().with_people(), home_with("quiet", "private"));
    fill(&server);
    quiet.settings("[push]\ncounts_only = true");
    server.push_as("bob", &quiet);
    let [accountant, reader, pusher] =
        ["accountant", "reader", "ann"].map(|role| reader_at(&server.url_of(role, "postgres")));

    for question in
        [&["usage", "--team", "--by", "person,day"][..], &["usage", "--team", "--since", "2026-03-02T09:00:05"]]
    {
        assert_eq!(accountant.json(question), reader.json(question));
    }
    let listed = accountant.json_lines(&["sessions", "--team", "--until", "2026-12-01"]);
    assert!(
        listed.len() > 3
            && listed.iter().all(|it| it["title"].is_null() && it["cwd"].is_null() && it["total_tokens"].is_u64())
    );
    for command in [&["show", "cart"][..], &["search", "cart"], &["sessions", "cart"], &["recap"]] {
        assert!(accountant.run(&[command, &["--team"]].concat()).fails(1).contains("no text"), "{command:?}");
    }
    assert!(pusher.run(&["usage", "--team"]).fails(1).contains("permission denied"));

    assert!(reader.run(&["show", "quiet", "--team"]).fails(1).contains("counts only"));
    let listed = reader.json_lines(&["sessions", "--team", "--person", "bob", "--project", "shop"]);
    assert_eq!([&listed[0]["prompts"], &listed[0]["tool_calls"], &listed[0]["total_tokens"]], [1, 1, 30]);
}

#[test]
fn a_session_reads_as_its_first_person_has_it_on_any_of_their_machines() {
    let (server, (laptop, mut session)) = (server!().with_people(), home_with("a", "one"));
    let [desk, bob] = [Home::new(), Home::new()];
    let first = fs::read(session.path(&laptop)).unwrap();
    for (home, prompt) in [(&desk, "two"), (&bob, "not Ann's")] {
        write(&session.path(home), &first);
        session.say(home, prompt);
    }
    session.delegate(&bob, "nor is this", 0);
    for (role, home) in [("ann", &laptop), ("bob", &bob), ("ann", &desk)] {
        server.push_as(role, home);
    }
    let home = reader_at(&server.url_of("reader", "postgres"));
    assert_eq!(column(&home.json_lines(&["show", "a", "--team", "--outline"]), "prompt"), ["one", "two"]);
    let listed = home.json_lines(&["sessions", "--team", "--no-subagents", "--person", "ann"]);
    assert_eq!((listed.len(), [&listed[0]["subagents"], &listed[0]["total_tokens"]]), (1, [&json!(0), &json!(60)]));
    let report = home.json(&["usage", "--team", "--by", "person"]);
    assert_eq!([&report["rows"][0]["responses"], &report["rows"][1]["responses"]], [4, 4]);
}

#[test]
fn a_message_with_more_words_than_the_index_holds_is_pushed_and_found() {
    let long = "x".repeat(1900);
    let text = format!("{long} {}", String::from_iter((0..150_000).map(|number| format!("word{number} "))));
    let (server, (home, _)) = (server!(), home_with("a", &text));
    home.settings("[push]\nmask_secrets = false");
    assert_eq!(server.push(&home)["refused_rows"], 0);
    assert_eq!(reader_at(&server.url()).json(&["search", "word7", &long, "--team"])["position"], 1);
}

#[test]
fn a_phrase_is_found_behind_many_later_messages_that_have_only_its_words() {
    let (server, home, mut session) = (server!(), Home::new(), Claude::new("a"));
    let lines = session.prompt("red fox") + &(0..400).map(|_| session.prompt("fox red")).collect::<String>();
    write(&session.path(&home), lines);
    server.push(&home);
    assert_eq!(reader_at(&server.url()).json(&["search", "\"red fox\"", "--team"])["position"], 1);
}

#[test]
fn a_server_that_is_unset_empty_down_or_silent_is_named_in_a_clear_error() {
    let mut server = server!();
    assert!(Home::new().run(&["usage", "--team"]).fails(2).contains("needs a server"));
    let home = reader_at(&server.url_of("owner:hunter2", "postgres"));
    assert!(home.run(&["usage", "--team"]).fails(1).contains("nothing has been pushed"));
    server.stop();
    for command in ["usage", "mcp", "view"] {
        let error = home.run(&[command, "--team"]).fails(1);
        assert!(error.contains("check that the server runs") && !error.contains("hunter2"), "{error}");
    }
    let error = home.run(&["usage", "--team", "postgres://ann:hunter2@db/logs"]).fails(2);
    assert!(!error.contains("hunter2"), "{error}");

    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let home = reader_at(&format!("postgres://{}/logs?connect_timeout=1", silent.local_addr().unwrap()));
    assert!(home.run(&["sessions", "--team"]).fails(1).contains("did not answer"));
    home.output(&["sessions"]);
}

#[test]
fn the_viewer_filters_and_breaks_down_by_person() {
    let server = server!().with_people();
    fill(&server);
    let [reader, accountant] = ["reader", "accountant"].map(|role| reader_at(&server.url_of(role, "postgres")));
    let viewer = Viewer::start(&reader, &["--team"]).log_in();
    for (route, present, absent) in [
        ("", r#"<option value="Ann Lee""#, "Status"),
        ("?person=bob", "Explain the cart", "a cent short"),
        ("?q=cart&person=ann", "a cent short", "Explain the cart"),
        ("?q=rounded&mode=exact&session=cart", "<mark>rounded", "Explain the cart"),
        ("?sort=cost&until=2026-03-02&model=claude-sonnet-4-5", "a cent short", "rate limiter"),
        ("sessions/cart", "Ann Lee", "wakelog resume"),
        ("sessions/cart/changes", "exact", "Explain the cart"),
        ("sessions/cart/steps/2", "only the two ends", "wakelog restore"),
        ("usage?stack=person&period=all", "person=Ann+Lee", "Plan limits"),
        ("usage", r#"data-continues="whole=true""#, "Most costly sessions"),
        ("usage?period=all&whole=true", "Most costly sessions", "whole=true"),
    ] {
        let page = viewer.page(route);
        assert!(page.contains(present) && !page.contains(absent), "{route}: {page}");
    }
    assert!(viewer.get("files").body.contains("cannot answer"));

    let viewer = Viewer::start(&accountant, &["--team"]).log_in();
    for route in ["", "usage?stack=person&period=all"] {
        let page = viewer.page(route);
        assert!(page.contains("Ann Lee") && !page.contains("a cent short"), "{route}");
    }
}

#[test]
fn copied_chats_without_times_come_last_as_in_the_archive() {
    let (server, home) = (server!(), Home::new());
    let last_week = jiff::Timestamp::now() - Duration::from_hours(7 * 24);
    let copied_at = clocks::dated(&home, "old", last_week, Duration::ZERO).metadata().unwrap().modified().unwrap();
    for id in ["chat1", "chat2", "chat3"] {
        fs::File::open(clocks::undated(&home, id, "one")).unwrap().set_modified(copied_at).unwrap();
    }
    server.push(&home);
    let reader = reader_at(&server.url());
    let first_two = ["sessions", "--limit", "2"];
    assert_eq!(column(&home.json_lines(&first_two), "id"), ["old", "chat1"]);
    assert_eq!(column(&reader.json_lines(&[&first_two[..], &["--team"]].concat()), "id"), ["old", "chat1"]);
    assert_eq!(reader.json_lines(&["show", "last", "--team"])[0]["session_id"], "old");
}
