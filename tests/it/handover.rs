//! `wakelog export --budget`

use serde_json::json;

use crate::support::{Claude, Home, write};

fn home_with_long_session(filler: &str) -> Home {
    let (home, mut claude) = (Home::new(), Claude::new("s1"));
    let edit = json!({"file_path": "/work/shop/src/cart.rs", "old_string": "a\n", "new_string": "b\n"});
    let question = json!({"questions": [{"question": "Which currency?"}]});
    let mut lines = claude.turn("hello") + &claude.turn("Move the cart totals to whole cents");
    lines += &(claude.prompt("Never touch the tax tables in Vec<T> or __init__")
        + &claude.shell("grep -r float .", "Exit code 1", false)
        + &claude.call("Edit", edit, "Edited", true));
    lines += &claude.call(
        "AskUserQuestion",
        question,
        "User has answered your questions: \"Which currency?\"=\"Euros only\". You can now continue with the user's answers in mind.",
        true,
    );
    lines += &claude.shell("cd /work/shop && make lint", "Exit code 2\ncart.rs:4:1: unused import", false);
    lines += &(claude.shell("make test", "Exit code 2\nerror: off by one", false)
        + &claude.shell("make fmt && make test", "ok", true));
    lines += &(claude.reply("That works. Shall I drop the float column?") + &claude.turn("yes"));
    for number in 0..60 {
        lines += &(claude.prompt(&format!("What is in file {number}?")) + &claude.reply(&filler.repeat(12)));
    }
    lines += &(claude.prompt("Finish the migration\nand tell me")
        + &claude.shell("make migrate", "ok", true)
        + &claude.reply("All done."));
    write(&claude.path(&home), lines);
    home
}

#[test]
fn a_handover_has_the_goal_decisions_files_failures_and_latest_turns() {
    let handover = home_with_long_session("It holds prices. ").output(&["export", "s1", "--budget", "1500"]);
    for expected in [
        "## Goal\n\n```prompt\nMove the cart totals to whole cents\n```\n",
        "- Turn 3: `Never touch the tax tables in Vec<T> or __init__`\n",
        "- Turn 3, asked `Which currency?`: `Euros only`\n",
        "- Turn 4, asked `Shall I drop the float column?`: `yes`\n",
        "## Files changed\n\n- `src/cart.rs` (+1 −1)\n",
        "## What failed\n\n- Turn 3: `Bash: make lint` → `cart.rs:4:1: unused import`\n- Turn 3: `Bash: make test` (passed later)",
        "### Turn 65\n\n```prompt\nFinish the migration\nand tell me\n```\n\n- `Bash: make migrate`\n\n```reply\nAll done.\n```\n",
    ] {
        assert!(handover.contains(expected), "{expected:?} is not in\n{handover}");
    }
    assert!(!handover.contains("### Turn 10\n"));
}

#[test]
fn a_handover_fills_its_budget_and_never_exceeds_four_bytes_a_token() {
    for filler in ["It holds prices. ", "价格在这里。", "9f86d081884c7d65 ", "<*_[`\n"] {
        let home = home_with_long_session(filler);
        let mut last_size = 0;
        for budget in [300, 700, 2000] {
            let handover = home.output(&["export", "s1", "--budget", &budget.to_string()]);
            assert!((last_size + 1..=budget * 4).contains(&handover.len()), "{} bytes for {budget}", handover.len());
            assert!(handover.contains("whole cents") && handover.ends_with("All done.\n```\n"), "{handover}");
            last_size = handover.len();
        }
        let whole = home.output(&["export", "s1", "--budget", &usize::MAX.to_string()]);
        assert!(whole.contains("### Turn 1\n") && !whole.contains("left out"));
    }
}

#[test]
fn a_forks_handover_lists_the_changes_that_it_inherited() {
    let (home, mut source) = (Home::new(), Claude::new("s1"));
    let edit = json!({"file_path": "/work/shop/cart.rs", "old_string": "a\n", "new_string": "b\n"});
    let history = source.prompt("Round the totals")
        + &source.call("Edit", edit, "Edited", true)
        + &source.shell("git commit -m Round", "[main 1a2b3c4] Round", true);
    write(&source.path(&home), history.clone() + &source.turn("Stay here"));
    let mut fork = source.fork("s2");
    write(&fork.path(&home), fork.replay(&source, &history) + &fork.turn("Try another way"));
    let handover = home.output(&["export", "s2", "--budget", "2000"]);
    assert!(handover.contains("- `cart.rs` (+1 −1)") && handover.contains("- `1a2b3c4 Round`"), "{handover}");
    assert!(!home.output(&["show", "s2"]).contains("1 file changed"));
}

#[test]
fn a_goal_needs_no_spaces() {
    let (home, mut claude) = (Home::new(), Claude::new("s1"));
    write(&claude.path(&home), claude.turn("/model") + &claude.turn("把购物车总额改成整数分"));
    assert!(
        home.output(&["export", "s1", "--budget", "500"]).contains("## Goal\n\n```prompt\n把购物车总额改成整数分\n")
    );
}

#[test]
fn a_last_turn_that_is_too_long_keeps_its_prompt_and_its_end() {
    let (home, mut claude) = (Home::new(), Claude::new("s1"));
    let mut lines = claude.turn("Port the parser to Rust")
        + &claude.prompt(&format!("First this. {} Last that.", "Pasted line. ".repeat(5000)));
    (0..300).for_each(|number| lines += &claude.shell(&format!("make step{number}"), "ok", true));
    write(&claude.path(&home), lines);
    let handover = home.output(&["export", "s1", "--budget", "1000"]);
    for expected in ["First this.", "characters left out", "Last that.", "earlier steps are left out", "make step299"] {
        assert!(handover.contains(expected), "{expected:?} is not in\n{handover}");
    }
    assert!(handover.len() <= 4000);
    assert!(home.run(&["export", "s1", "--budget", "10"]).fails(2).contains("at least 300 tokens"));
}
