//! Training pairs: which turns make one, their formats and scores, and appending to a file.

use std::fs;

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::feed::texts;
use crate::support::{Claude, Home, Run, Views, append, can_unshare, wait_until, write};

const ANSWER: &str = "The total now includes the tax.";
const FORMATS: [&str; 3] = ["alpaca", "openai", "trl"];

fn add_turn(session: &mut Claude, home: &Home, prompt: &str) {
    append(&session.path(home), session.prompt(prompt) + &session.reply(ANSWER));
}

/// The prompt of each pair in the output file. Asserts that every line is complete.
fn written(home: &Home) -> Vec<String> {
    let text = fs::read_to_string(home.join("out.jsonl")).unwrap_or_default();
    assert!(text.is_empty() || text.ends_with('\n'));
    let prompt = |line: &str| {
        let pair: Value = serde_json::from_str(line).unwrap();
        let last_prompt = pair["messages"].as_array().and_then(|all| all.iter().rfind(|it| it["role"] == "user"));
        last_prompt.map_or(&pair["instruction"], |it| &it["content"]).as_str().unwrap().to_owned()
    };
    text.lines().map(prompt).collect()
}

fn to_file(format: &str) -> [&str; 5] {
    ["pairs", "--output", "out.jsonl", "--format", format]
}

#[test]
fn a_pair_has_the_final_answer_and_no_secret() {
    let (home, mut session) = (Home::new(), Claude::new("one"));
    let key = format!("ghp_{}", "a1B2c3D4e5F6".repeat(3));
    let lines = session.prompt(&format!("Fix the total with {key}"))
        + &session.remark(&format!("Let me try {key}."))
        + &session.shell(&format!("deploy {key}"), &format!("used {key}"), true)
        + &session.reply(&format!("It works with {key} now."));
    append(&session.path(&home), lines);
    let mut pair = home.json(&["pairs"]);
    assert!(pair["extracted_at"].take().as_str().unwrap().ends_with('Z'));
    let id = &home.json(&["feed", "--kind", "turn"])["id"];
    let expected = json!({
        "id": id, "instruction": "Fix the total with [REDACTED]", "input": "## Tool calls\n\nCall: Bash {\"command\":\"deploy [REDACTED]\"}\nResult: used [REDACTED]",
        "output": "It works with [REDACTED] now.", "category": "error_fix", "quality_score": 0.6,
        "source": "claude", "source_file": session.path(&home), "extracted_at": null,
    });
    assert_eq!(pair, expected);
    for format in ["openai", "trl"] {
        assert_eq!(home.output(&["pairs", "--format", format]).matches("[REDACTED]").count(), 5);
    }
    for (format, count) in FORMATS.into_iter().zip([4, 5, 5]) {
        let revealed = home.output(&["pairs", "--format", format, "--reveal"]);
        assert_eq!(revealed.matches(&key).count(), count, "{format}");
    }
}

#[test]
fn unsuitable_turns_and_duplicates_make_no_pair() {
    let (home, mut one) = (Home::new(), Claude::new("one"));
    let lines = one.turn("good")
        + &one.prompt("interrupted")
        + &one.remark(ANSWER)
        + &one.prompt("[Request interrupted by user]")
        + &one.prompt("only a preamble")
        + &one.remark("Let me look at the code.")
        + &one.shell("ls", "src", true)
        + &one.prompt("<command-name>/review</command-name>")
        + &one.reply(ANSWER)
        + &one.prompt("<system-reminder>injected</system-reminder>")
        + &one.reply(ANSWER)
        + &one.prompt("open");
    append(&one.path(&home), &lines);
    Claude::new("twin").say(&home, "good");
    let mut fork = one.fork("fork");
    let copied = fork.replay(&one, &lines);
    append(&fork.path(&home), copied + &fork.turn("own") + &fork.prompt("open") + &fork.remark(ANSWER));
    for format in FORMATS {
        write(&home.join("out.jsonl"), "");
        home.output(&[&to_file(format)[..], &["--min-quality", "0"]].concat());
        let mut prompts = written(&home);
        prompts.sort();
        assert_eq!(prompts, ["good", "own"], "{format}");
    }
}

#[test]
fn trajectories_have_whole_results_in_each_format() {
    let (home, mut session) = (Home::new(), Claude::new("one"));
    let long = "a line of output\n".repeat(200);
    let uses = ["a", "b", "unanswered"]
        .map(|it| json!({"type": "tool_use", "id": it, "name": "fs.read", "input": {"path": it}}));
    let results = [("a", &*long), ("b", "short")]
        .map(|(id, text)| json!({"type": "tool_result", "tool_use_id": id, "content": text}));
    let lines = session.prompt("Read both")
        + &session.remark("Reading.")
        + &session.line("assistant", json!({"id": "msg", "role": "assistant", "content": uses}))
        + &session.line("user", json!({"role": "user", "content": results}))
        + &session.reply(ANSWER);
    append(&session.path(&home), lines);

    let parameters = json!({"type": "object", "properties": {"path": {"type": "string"}}});
    let tools = json!([{"type": "function", "function": {"name": "fs_read", "parameters": parameters}}]);
    let chat = |calls: [Value; 2], [a, b]: [Value; 2]| {
        json!([
            {"role": "user", "content": "Read both"},
            {"role": "assistant", "content": "Reading.", "tool_calls": calls}, a, b,
            {"role": "assistant", "content": ANSWER},
        ])
    };
    let calls = [("call_1", r#"{"path":"a"}"#), ("call_2", r#"{"path":"b"}"#)]
        .map(|(id, text)| json!({"type": "function", "id": id, "function": {"name": "fs_read", "arguments": text}}));
    let results = [("call_1", &*long), ("call_2", "short")]
        .map(|(id, text)| json!({"role": "tool", "tool_call_id": id, "content": text}));
    let expected = json!({"messages": chat(calls, results), "tools": tools});
    assert_eq!(home.json(&["pairs", "--format", "openai"]), expected);

    let calls = ["a", "b"]
        .map(|path| json!({"type": "function", "function": {"name": "fs_read", "arguments": {"path": path}}}));
    let results = [&*long, "short"].map(|text| json!({"role": "tool", "name": "fs_read", "content": text}));
    let trl = home.json(&["pairs", "--format", "trl"]);
    assert_eq!((&trl["messages"], &trl["tools"]), (&chat(calls, results), &tools));
}

#[test]
fn the_score_follows_the_outcome_and_gives_its_reasons() {
    let (home, mut session) = (Home::new(), Claude::new("one"));
    for (prompt, command, output, succeeds) in [
        ("passes", "cargo test", "3 passed; 0 failed", true),
        ("hidden by a pipe", "pytest | tail", "1 failed, 2 passed", true),
        ("call fails", "ls nowhere", "no such file", false),
        ("is corrected", "ls", "src", true),
        ("No, the other folder", "ls", "src", true),
    ] {
        let work = session.prompt(prompt) + &session.shell(command, output, succeeds);
        append(&session.path(&home), work + &session.reply(ANSWER));
    }
    let all = home.json_lines(&["pairs", "--min-quality", "0", "--explain"]);
    let scores: Vec<_> = all.iter().map(|pair| &pair["quality_score"]).collect();
    assert_eq!(json!(scores), json!([0.8, 0.3, 0.3, 0.15, 0.6]));
    assert_eq!(all[3]["quality_reasons"][1], "-0.45 the next prompt corrects it");
    assert_eq!(texts(&home.json_lines(&["pairs"]), "instruction"), ["passes", "No, the other folder"]);
    assert_eq!(home.json(&["pairs", "--min-quality", "0.8"])["instruction"], "passes");
    home.run(&["pairs", "--min-quality", "40"]).fails(2);
}

#[test]
fn a_test_that_is_only_mentioned_or_has_no_result_adds_no_points() {
    let (home, mut session) = (Home::new(), Claude::new("one"));
    for (command, output) in [
        ("cat > check.sh <<EOF\npytest\nEOF", ""),
        ("git commit -m 'Tidy; make test quicker'", "1 file changed"),
        ("cargo test | head -1", "Compiling shop"),
        ("cargo test", "Command running in background with ID: 7"),
    ] {
        let work = session.prompt(&format!("Try {command} for {output}")) + &session.shell(command, output, true);
        append(&session.path(&home), work + &session.reply(ANSWER));
    }
    let scores: Vec<_> = home.json_lines(&["pairs"]).iter().map(|pair| pair["quality_score"].clone()).collect();
    assert_eq!(scores, [0.6; 4]);
}

/// The reasons for the score of each turn's pair, apart from its being complete.
fn reasons(home: &Home, format: &str) -> Vec<String> {
    let pairs = home.json_lines(&["pairs", "--format", format, "--min-quality", "0", "--explain"]);
    let text = |pair: &Value| {
        let reasons = pair["quality_reasons"].as_array().unwrap().iter().skip(1);
        reasons.map(|it| it.as_str().unwrap()).collect::<Vec<_>>().join(", ")
    };
    pairs.iter().map(text).collect()
}

#[test]
fn a_follow_up_gets_the_turns_that_it_needs_in_each_format() {
    let (home, mut session) = (Home::new(), Claude::new("one"));
    let key = format!("ghp_{}", "a1B2c3D4e5F6".repeat(3));
    for (prompt, answer) in [
        ("Explain tax classes", "There are three tax classes."),
        (
            &*format!("Where is cart_total for {key} computed when a buyer opens the checkout page?"),
            "In `cart_total`, near the top.",
        ),
        ("Any caching?", "No, each call adds up the items."),
    ] {
        append(&session.path(&home), session.prompt(prompt) + &session.reply(answer));
    }
    let (prompt, answer) = (
        "Where is cart_total for [REDACTED] computed when a buyer opens the checkout page?",
        "In `cart_total`, near the top.",
    );
    let input = format!("## Earlier in the conversation\n\nUser: {prompt}\n\nAssistant: {answer}");
    assert_eq!(texts(&home.json_lines(&["pairs"]), "input"), ["", "", &input]);
    let mut messages = json!([
        {"role": "user", "content": prompt},
        {"role": "assistant", "content": answer},
        {"role": "user", "content": "Any caching?"},
        {"role": "assistant", "content": "No, each call adds up the items."},
    ]);
    assert_eq!(home.json_lines(&["pairs", "--format", "trl"])[2]["messages"], messages);
    messages[1]["weight"] = json!(0);
    assert_eq!(home.json_lines(&["pairs", "--format", "openai"])[2]["messages"], messages);
}

#[test]
fn toy_prompts_and_examples_with_gaps_are_scored_down() {
    let (home, mut session) = (Home::new(), Claude::new("one"));
    let edit = json!({"file_path": "/shop/cart.py", "old_string": "a", "new_string": "b"});
    let lines = session.prompt("Reply with exactly: the cart is full")
        + &session.reply("the cart is full, really")
        + &session.prompt("List the helpers")
        + &session.reply("They are `add_item`, `drop_item` and `cart_total`.")
        + &session.prompt("Read the log")
        + &session.shell("cat log", &"a line of output\n".repeat(4000), true)
        + &session.reply(ANSWER)
        + &session.prompt("Add the tax")
        + &session.call("Edit", edit, "updated", true)
        + &session.reply(ANSWER);
    append(&session.path(&home), lines);
    let (toy, names) =
        ("-0.45 the prompt only tries the agent out", "-0.45 3 of the 3 names in the answer are not in the example");
    assert_eq!(reasons(&home, "alpaca"), [toy, names, "-0.45 the work is too long to include whole", ""]);
    assert_eq!(reasons(&home, "trl"), [toy, names, "", "-0.45 it edits a file that it read in an earlier turn"]);
}

#[test]
fn no_bonus_makes_up_for_a_gap() {
    let (home, mut session) = (Home::new(), Claude::new("one"));
    let lines = session.prompt("Make the cart look like mockup.png")
        + &session.shell("cargo test", "3 passed; 0 failed", true)
        + &session.reply(ANSWER)
        + &session.prompt("Thanks");
    append(&session.path(&home), lines);
    assert_eq!(home.json(&["pairs", "--min-quality", "0"])["quality_score"], 0.35);
}

#[test]
fn what_became_of_the_work_moves_its_score() {
    let (home, mut session) = (Home::new(), Claude::new("one"));
    let code = "def total(cart):\n    return sum(item.price * item.count for item in cart.items) * (1 + TAX)";
    let write = |path| json!({"file_path": path, "content": code});
    let lines = session.prompt("Add a total")
        + &session.call("Write", write("/shop/total.py"), "File created successfully", true)
        + &session.reply(ANSWER)
        + &session.prompt("A module is too much")
        + &session.shell("git checkout -- total.py", "", true)
        + &session.call("Write", write("/shop/cart.py"), "File created successfully", true)
        + &session.reply(ANSWER)
        + &session.prompt("Commit")
        + &session.shell("git commit -am 'Add a total'", "[main 1a2b3c4] Add a total", true)
        + &(0..2).map(|_| session.shell("cat notes", "text", true)).collect::<String>()
        + &session.reply(ANSWER);
    append(&session.path(&home), lines);
    assert_eq!(
        reasons(&home, "alpaca"),
        ["-0.55 its edits were taken out again", "+0.10 its edits were committed", "-0.20 1 of 3 calls were wasted"]
    );
    let commit = home.json_lines(&["pairs", "--format", "openai"]).pop().unwrap();
    let calls = commit["messages"].as_array().unwrap().iter().filter(|it| it["tool_calls"].is_array());
    assert_eq!(json!(calls.map(|it| &it["weight"]).collect::<Vec<_>>()), json!([null, null, 0]));
}

#[test]
fn a_file_gets_each_turn_once_however_it_grows() {
    for format in FORMATS {
        let (home, mut session) = (Home::new(), Claude::new("one"));
        add_turn(&mut session, &home, "first");
        assert_eq!(home.output(&to_file(format)), "Wrote 1 pair from 1 session.\n");
        assert_eq!(home.output(&to_file(format)), "");
        append(&session.path(&home), session.reply("And one more thing about that."));
        add_turn(&mut session, &home, "second");
        assert_eq!(home.json(&to_file(format)), json!({"sessions": 1, "pairs": 1}));
        assert_eq!(written(&home), ["first", "second"]);

        // A line that the user deleted is not written again, even if an editor adds a BOM and CRLF.
        let text = fs::read_to_string(home.join("out.jsonl")).unwrap();
        write(&home.join("out.jsonl"), format!("\u{feff}\r\n{}", text.lines().last().unwrap()));
        assert_eq!(home.output(&to_file(format)), "");
        fs::rename(home.join("out.jsonl"), home.join("moved.jsonl")).unwrap();
        assert_eq!(home.json(&["pairs", "-o", "moved.jsonl", "--format", format])["pairs"], 1);
        assert_eq!(home.json(&to_file(format))["pairs"], 2);
    }
}

#[test]
fn a_file_with_other_content_is_refused_and_unchanged() {
    let home = Home::new();
    add_turn(&mut Claude::new("one"), &home, "first");
    home.output(&to_file("trl"));
    assert!(home.run(&to_file("openai")).fails(1).contains("--format trl"));
    write(&home.join("out.jsonl"), "my notes");
    assert!(home.run(&to_file("alpaca")).fails(1).contains("line 1 is not a pair"));
    assert_eq!(fs::read_to_string(home.join("out.jsonl")).unwrap(), "my notes");
}

/// Writes `count` sessions of one long turn each, and returns their prompts.
fn write_long_sessions(home: &Home, count: usize) -> Vec<String> {
    let prompts: Vec<_> = (0..count).map(|number| format!("{number:04}")).collect();
    for prompt in &prompts {
        let mut session = Claude::new(prompt);
        append(&session.path(home), session.prompt(prompt) + &session.reply(&ANSWER.repeat(300)));
    }
    home.sync();
    prompts
}

fn sorted(mut prompts: Vec<String>) -> Vec<String> {
    prompts.sort();
    prompts
}

#[test]
fn a_kill_at_any_point_of_a_write_loses_and_repeats_nothing() {
    let home = Home::new();
    let prompts = write_long_sessions(&home, 3);
    // The trigger makes the confirmation fail, which leaves the archive as a kill during the write would.
    let trap = "CREATE TRIGGER trap BEFORE INSERT ON written_pairs WHEN new.unconfirmed IS NULL BEGIN SELECT raise(ABORT, 'trap'); END";
    for sixths in 0..=6 {
        write(&home.join("out.jsonl"), "");
        home.tamper(trap);
        home.run(&to_file("openai")).fails(1);
        home.tamper("DROP TRIGGER trap");
        let whole = fs::read(home.join("out.jsonl")).unwrap();
        write(&home.join("out.jsonl"), &whole[..whole.len() * sixths / 6]);
        home.output(&to_file("openai"));
        assert_eq!(sorted(written(&home)), prompts, "{sixths}");
    }
}

#[test]
fn a_truncated_file_gets_its_lost_pairs_again() {
    let home = Home::new();
    let prompts = write_long_sessions(&home, 3);
    for format in FORMATS {
        write(&home.join("out.jsonl"), "");
        home.output(&to_file(format));
        let whole = fs::read(home.join("out.jsonl")).unwrap();
        write(&home.join("out.jsonl"), &whole[..whole.len() / 2]);
        assert_eq!(home.json(&to_file(format))["pairs"], 2, "{format}");
        assert_eq!(home.output(&to_file(format)), "");
        assert_eq!(sorted(written(&home)), prompts, "{format}");
    }
}

#[test]
fn a_full_disk_leaves_whole_lines_and_follow_recovers() {
    if !can_unshare() {
        return;
    }
    let home = Home::new();
    let prompts = write_long_sessions(&home, 20);
    let script = r#"mkdir small && mount -t tmpfs -o size=256k tmpfs small || exit 9
        head -c 200000 /dev/zero > small/ballast
        "$0" "$@" --limit 2 || exit 8
        "$0" "$@" && exit 7
        cp small/out.jsonl full.jsonl
        "$0" "$@" --follow --interval 0.1 > said 2> log &
        until grep -q 'trying again' log; do sleep 0.05; done
        rm small/ballast
        until grep -q Wrote said; do sleep 0.05; done
        kill $! && wait $! && cp small/out.jsonl out.jsonl"#;
    let wrapper = ["unshare", "-Urm", "timeout", "90", "sh", "-c", script];
    let run = Run::of(&mut home.command_under(&wrapper, &["pairs", "-o", "small/out.jsonl"]), "");
    assert!(run.fails(0).contains("No space left"));
    assert_eq!(sorted(written(&home)), prompts);
    fs::rename(home.join("full.jsonl"), home.join("out.jsonl")).unwrap();
    assert_eq!(written(&home).len(), 2);
}

#[test]
fn follow_reports_only_new_pairs_and_stops_on_a_signal() {
    for signal in [Signal::SIGINT, Signal::SIGTERM] {
        let (home, mut session) = (Home::new(), Claude::new("one"));
        add_turn(&mut session, &home, "first");
        let pairs = home.spawn(&[&to_file("alpaca")[..], &["--follow", "--interval", "9999"]].concat());
        pairs.wait_for_stdout("Wrote");
        home.run(&to_file("alpaca")).fails(3);
        append(&session.path(&home), session.prompt("second") + &session.remark(ANSWER));
        home.wait_for_prompts(&["first", "second"]);
        append(&session.path(&home), session.reply(ANSWER));
        wait_until("it reports again", || pairs.stdout().lines().count() == 2);
        pairs.signal(signal);
        assert_eq!(pairs.finish().ok(), "Wrote 1 pair from 1 session.\n".repeat(2));
        assert_eq!(written(&home), ["first", "second"]);
    }
}
