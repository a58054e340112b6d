//! `--since`, `--until` and `sessions --active`

use jiff::{SignedDuration, Timestamp};

use crate::support::{Claude, Home, write};

fn started(id: &str, hours_ago: i64) -> Claude {
    let mut claude = Claude::new(id);
    claude.now = Timestamp::now() - SignedDuration::from_hours(hours_ago) - SignedDuration::from_secs(9);
    claude
}

fn ids(home: &Home, args: &[&str]) -> Vec<String> {
    let sessions = home.json_lines(&[&["sessions"], args].concat());
    sessions.iter().map(|session| session["id"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn times_accept_spans_days_and_dates_and_errors_list_the_formats() {
    let home = Home::new();
    for mut claude in [started("hour", 1), started("week", 7 * 24)] {
        claude.say(&home, "hello");
    }
    let mut dated = Claude::new("old");
    dated.now = "2020-05-05T23:00:00Z".parse().unwrap();
    dated.say(&home, "hello");

    assert_eq!(ids(&home, &["--since", "12h"]), ["hour"]);
    assert_eq!(ids(&home, &["--since", "yesterday"]), ["hour"]);
    assert_eq!(ids(&home, &["--since", "2w", "--until", "2d"]), ["week"]);
    assert_eq!(ids(&home, &["--since", "2020-05-05", "--until", "2020-05-05"]), ["old"]);
    for wrong in ["soon", "12", "3M", "2026-02-30", "05/01/2026", ""] {
        assert!(home.run(&["sessions", "--since", wrong]).fails(2).contains("12h, 3d, 2w"), "{wrong}");
    }
    assert!(home.run(&["sessions", "--since", "1d", "--until", "1w"]).fails(2).contains("later"));
}

#[test]
fn active_sessions_are_working_or_just_finished() {
    let home = Home::new();
    started("waiting", 0).say(&home, "hello");
    started("finished", 2).say(&home, "hello");
    for mut claude in [started("working", 1), started("copied", 100), started("deleted", 0)] {
        write(&claude.path(&home), claude.prompt("go"));
    }
    home.sync();
    std::fs::remove_file(Claude::new("deleted").path(&home)).unwrap();

    let active = home.json_lines(&["sessions", "--active"]);
    assert_eq!(ids(&home, &["--active"]), ["waiting", "working"]);
    assert_eq!(ids(&home, &["--active", "--no-subagents"]), ["working", "waiting"]);
    assert!(active.iter().all(|session| session["activity"] == session["id"]));
}

#[test]
fn a_project_is_matched_by_name_or_by_any_form_of_its_path() {
    let home = Home::new();
    let folder = home.path().canonicalize().unwrap().join("code/shop");
    std::fs::create_dir_all(&folder).unwrap();
    Claude { cwd: folder.display().to_string(), ..Claude::new("here") }.say(&home, "hello");
    Claude { cwd: home.join("gone").display().to_string(), ..Claude::new("gone") }.say(&home, "hello");
    for project in ["shop", "./code", "code/", "code/shop"] {
        assert_eq!(ids(&home, &["--project", project]), ["here"], "{project}");
    }
    assert_eq!(ids(&home, &["--project=~/gone"]), ["gone"]);
}

#[test]
fn a_session_is_listed_for_each_day_on_which_it_was_active_but_forgotten_only_by_its_last() {
    let (home, mut claude) = (Home::new(), Claude::new("long"));
    claude.say(&home, "on the second");
    claude.now += SignedDuration::from_hours(48);
    claude.say(&home, "on the fourth");
    for (day, expected) in [("2026-03-01", 0), ("2026-03-02", 1), ("2026-03-03", 0), ("2026-03-04", 1)] {
        for flags in [&[][..], &["--no-subagents"], &["fourth"]] {
            assert_eq!(ids(&home, &[&["--since", day, "--until", day], flags].concat()).len(), expected, "{day}");
        }
    }
    home.run(&["forget", "--until", "2026-03-02", "--yes"]);
    assert_eq!(ids(&home, &[]), ["long"]);
}

#[test]
fn a_project_matches_in_any_case_except_to_forget_and_a_typo_gets_a_suggestion() {
    let home = Home::new();
    Claude::new("s1").say(&home, "hello");
    assert_eq!(ids(&home, &["--project", "SHOP"]), ["s1"]);
    assert!(!home.json_lines(&["feed", "--project", "SHOP"]).is_empty());
    home.run(&["forget", "--project", "SHOP", "--yes"]);
    assert_eq!(ids(&home, &[]), ["s1"]);

    for command in [&["sessions"][..], &["search", "hello"], &["grep", "hello"], &["usage"]] {
        let said = home.run(&[command, &["--project", "shpo"]].concat()).stderr;
        assert!(said.contains("Did you mean `shop`?"), "{command:?}: {said}");
    }
    assert!(home.run(&["sessions", "--project", "warehouse"]).stderr.contains("usage --by project"));
    assert_eq!(home.run(&["sessions", "--project", "shop", "--agent", "codex"]).stderr, "No session matches.\n");
}
