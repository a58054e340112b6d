//! `wakelog recap`

use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use crate::support::{Claude, Codex, Home, append, write};

fn edit(claude: &mut Claude, file: &str) -> String {
    claude.call(
        "Edit",
        json!({"file_path": format!("/work/shop/{file}"), "old_string": "a\n", "new_string": "b\n"}),
        "Edited",
        true,
    )
}

#[test]
fn a_recap_holds_only_the_period_and_its_cost_agrees_with_usage() {
    let (home, mut claude) = (Home::new(), Claude::new("s1"));
    claude.now -= SignedDuration::from_hours(72);
    let mut lines = claude.prompt("Speed up the cart") + &edit(&mut claude, "old.rs") + &claude.reply("Faster.");
    claude.now += SignedDuration::from_hours(72);
    lines += &(claude.prompt("Now round the <b>totals</b>") + &edit(&mut claude, "cart.rs"));
    lines += &(claude.shell("git commit -m Round", "[main 1a2b3c4] Round", true)
        + &claude.reply("## Summary\n\nThey **round** now."));
    claude.now += SignedDuration::from_hours(72);
    write(&claude.path(&home), lines + &claude.turn("Then add the tax"));
    let mut codex = Codex::new(1);
    write(&codex.path(&home), codex.header() + &codex.turn("Add a rate limit"));

    let day = ["--since", "2026-03-02", "--until", "2026-03-02"];
    let recap = home.output(&[&["recap"], &day[..]].concat());
    let expected = "\
## shop

1 session · 5.0s active · <$0.01 · 1 changed file · 1 commit

### Speed up the cart

`s1` · claude · 2026-03-02 09:00 · 5.0s · 1 turn · <$0.01 · `main`

- **Asked:** Now round the &lt;b>totals&lt;/b>
- **Ended:** They round now.
- **1 file changed (+1 −1):** `cart.rs`
- **1 commit:**
  - `1a2b3c4` Round
";
    assert!(
        recap.starts_with("# Recap of 2026-03-02\n\n2 projects · 2 sessions") && recap.contains(expected),
        "{recap}"
    );
    assert!(recap.contains("## api") && recap.contains("- **Asked:** Add a rate limit"), "{recap}");

    let (recap, usage) = (home.json(&[&["recap"], &day[..]].concat()), home.json(&[&["usage"], &day[..]].concat()));
    assert_eq!(recap["total"]["usage"], usage["total"]);
    assert_eq!(home.json(&[&["recap", "--agent", "codex"], &day[..]].concat())["total"]["sessions"], 1);
}

#[test]
fn a_turn_that_outlasts_the_period_is_cut_there() {
    let (home, mut claude) = (Home::new(), Claude::new("s1"));
    let lines =
        claude.prompt("https://example.com/issues/7") + &claude.remark("Begun in [cart.rs](/work/shop/cart.rs:3).");
    claude.now += SignedDuration::from_hours(48);
    write(&claude.path(&home), lines + &claude.reply("Finished."));
    let recap = home.output(&["recap", "--until", "2026-03-02"]);
    assert!(
        recap.ends_with("- **Asked:** https://example.com/issues/7\n- **Ended:** (went on later) Begun in cart.rs.\n"),
        "{recap}"
    );
    assert!(home.run(&["recap", "--project", "shpo"]).stderr.contains("Did you mean `shop`"));
    for since in ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"] {
        home.output(&["recap", "--since", since, "--until", "friday"]);
    }
}

#[test]
fn the_default_is_seven_days_with_secrets_masked_and_parallel_time_counted_once() {
    let home = Home::new();
    assert!(home.output(&["recap"]).ends_with("No session was active.\n"));
    let (now, secret) = (Timestamp::now(), "Zq7".repeat(12));
    for (id, days) in [("a", 6), ("b", 6), ("old", 8)] {
        let mut claude = Claude { now: now - SignedDuration::from_hours(days * 24), ..Claude::new(id) };
        let prompt = claude.prompt(&format!("Deploy {id} with ghp_{secret}"));
        claude.now += SignedDuration::from_secs(299);
        append(&claude.path(&home), prompt + &claude.reply("Deployed."));
    }
    let recap = home.json(&["recap"]);
    assert_eq!([&recap["total"]["sessions"], &recap["total"]["active_seconds"]], [2, 300]);
    assert!(!recap.to_string().contains("Zq7") && !home.output(&["recap"]).contains("Zq7"));
    assert!(home.output(&["recap", "--reveal"]).contains(&secret));
    assert!(home.output(&["recap", "--limit", "1"]).contains("leaves out 1 earlier session"));
}
