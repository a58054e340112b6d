//! Reading part of a session: its outline, chosen turns, the errors of a failed call, and the pager.

use serde_json::json;

use crate::support::{Claude, Home, Terminal, write};

fn home_with_three_turns() -> Home {
    let (home, mut claude) = (Home::new(), Claude::new("s1"));
    let edit = json!({"file_path": "/work/shop/src/cart.rs", "old_string": "a\n", "new_string": "b\nc\n"});
    let mut lines = claude.prompt("The cart total is a cent short")
        + &claude.shell("make test", "Exit code 2\nerror: off by one", false);
    lines += &(claude.call("Edit", edit, "Edited", true)
        + &claude.shell("make test", "ok", true)
        + &claude.reply("It **rounds** now."));
    claude.now += jiff::SignedDuration::from_hours(20);
    lines += &(claude.prompt("Commit it")
        + &claude.shell("git commit -m 'Round'", "[main 1a2b3c4] Round", true)
        + &claude.reply("Done."));
    lines += &claude.prompt("Now the tax");
    write(&claude.path(&home), lines);
    home
}

#[test]
fn the_outline_gives_each_turns_prompt_work_failures_and_cost() {
    let home = home_with_three_turns();
    let outline = home.output(&["show", "s1", "--outline"]);
    let lines: Vec<_> = outline
        .lines()
        .map(|line| line.trim_end_matches('─').split_whitespace().collect::<Vec<_>>().join(" "))
        .collect();
    let expected = [
        "The cart total is a cent short",
        "claude · s1 · /work/shop · main",
        "2026-03-02 09:00 · 11s active over 20h 0m · 3 turns · <$0.01 · claude-sonnet-4-5",
        "1 file changed (+2 −1)",
        "Commit 1a2b3c4 Round",
        "Resume with: wakelog resume s1",
        "",
        "── 2026-03-02",
        "1 09:00 The cart total is a cent short <$0.01",
        "✗ 1 failed · changed cart.rs · 2 commands · It rounds now.",
        "",
        "── 2026-03-03",
        "2 05:00 Commit it <$0.01",
        "committed 1a2b3c4 · 1 command · Done.",
        "3 05:00 Now the tax",
        "in progress",
    ];
    assert_eq!(lines, expected);

    let turns = home.json_lines(&["show", "s1", "--outline"]);
    assert_eq!(turns[0]["failures"], json!([{"position": 2, "tool_kind": "shell", "succeeded_at": 4}]));
    assert_eq!(turns[0]["files"][0]["path"], "/work/shop/src/cart.rs");
    let tokens = turns.iter().filter_map(|turn| turn["usage"]["total_tokens"].as_u64()).sum::<u64>();
    assert_eq!(home.json(&["usage"])["total"]["total_tokens"], tokens);
}

#[test]
fn turn_and_tail_select_whole_turns() {
    let home = home_with_three_turns();
    let turns = |flags: &[&str]| -> Vec<u64> {
        home.json_lines(&[&["show", "s1"], flags].concat()).iter().map(|step| step["turn"].as_u64().unwrap()).collect()
    };
    assert_eq!(turns(&["--turn", "2"]), [2, 2, 2]);
    assert_eq!(turns(&["--turn", "2..99"]), [2, 2, 2, 3]);
    assert_eq!(turns(&["--turn", "..2", "--outline"]), [1, 2]);
    assert_eq!(turns(&["--tail", "2", "--outline"]), [2, 3]);
    assert_eq!(turns(&["--tail", "99", "--outline"]), [1, 2, 3]);
    assert!(turns(&["--tail", "0"]).is_empty());
    for (turn, explanation) in
        [("4", "ends with turn 3"), ("0", "count from 1"), ("3..2", "ends before"), ("x", "such as 3")]
    {
        assert!(home.run(&["show", "s1", "--turn", turn]).fails(2).contains(explanation), "{turn}");
    }
}

#[test]
fn a_failure_shows_its_errors_wherever_they_lie_in_the_output() {
    let noise = "compiled one more module\n".repeat(200);
    for (output, expected) in [
        (
            format!("{noise}cart.go:12:3: undefined: total\n{noise}FAIL\tshop [build failed]"),
            &["cart.go:12:3: undefined: total"][..],
        ),
        (
            format!("error[E0308]: mismatched types\n --> src/a.rs:4:9\n{noise}error: could not compile `a`"),
            &["error[E0308]: mismatched types", "--> src/a.rs:4:9"],
        ),
        (format!("Traceback (most recent call last):\n{noise}KeyError: 'tax'\n{noise}"), &["KeyError: 'tax'"]),
        ("<tool_use_error>No match.\nString: if err != nil { fail() }</tool_use_error>".to_owned(), &["No match."]),
        (
            "tests/test_errors.py::test_error_0 PASSED\ntests/a.py::test_x FAILED\n=== RUN TestFailover".to_owned(),
            &["tests/a.py::test_x FAILED"],
        ),
        ("one\ntwo\nthree\nfour\nfive".to_owned(), &["two", "three", "four", "five"]),
    ] {
        let (home, mut claude) = (Home::new(), Claude::new("s1"));
        write(&claude.path(&home), claude.prompt("Build it") + &claude.shell("make", &output, false));
        let shown = home.output(&["show", "s1"]);
        let preview: Vec<_> =
            shown.lines().skip_while(|line| !line.contains("✗ Bash")).skip(1).map(str::trim).collect();
        assert_eq!(preview, expected);
    }
}

fn home_with_long_session() -> Home {
    let (home, mut claude) = (Home::new(), Claude::new("s1"));
    write(
        &claude.path(&home),
        (1..=2000).map(|number| claude.prompt(&format!("Count to {number}"))).collect::<String>(),
    );
    home.sync();
    home
}

#[test]
fn a_long_session_waits_in_the_pager_even_after_ctrl_c() {
    let home = home_with_long_session();
    let mut terminal = Terminal::start(&home, 80, &["show", "s1"], |_| {});
    terminal.wait_for("Resume with");
    terminal.press("\u{3}");
    wait_until_it_shows_the_end(&mut terminal);
    terminal.press("q");
    assert_eq!(terminal.finish(), 0);

    // Leaving early closes the pipe, which is no failure.
    let mut terminal = Terminal::start(&home, 80, &["show", "s1"], |_| {});
    terminal.wait_for("Resume with");
    terminal.press("q");
    assert_eq!(terminal.finish(), 0);
}

/// `less` drops the keys that arrive together with an interrupt.
fn wait_until_it_shows_the_end(terminal: &mut Terminal) {
    crate::support::wait_until("the pager shows the end", || {
        terminal.press("G");
        terminal.screen().contains("Count to 2000")
    });
}

#[test]
fn the_pager_is_chosen_and_turned_off_as_in_git() {
    let home = home_with_three_turns();
    let run = |pager: &str, flags: &[&str], code, expected: &str| {
        let args = [&["show", "s1", "--turn", "3"], flags].concat();
        let mut terminal = Terminal::start(&home, 200, &args, |command| _ = command.env("PAGER", pager));
        assert_eq!(terminal.finish(), code, "{pager} {flags:?}");
        terminal.wait_for(expected);
    };
    run("tr a-z A-Z | tr -cd 'A-Z '", &[], 0, "NOW THE TAX");
    run("false", &["--no-pager"], 0, "Now the tax");
    run("false", &["--json"], 0, "\"session_id\"");
    run("", &[], 0, "Now the tax");
    run("no-such-pager", &[], 1, "cannot run the pager");
}
