//! `waste`: each pattern, and the similar work that it must not flag.

use serde_json::{Value, json};

use crate::support::{Claude, Codex, Home, append};

#[derive(Clone, Copy)]
enum Action {
    /// A command that succeeds, and its output.
    Run(&'static str, &'static str),
    Fail(&'static str, &'static str),
    Read(&'static str),
    /// A path, the old text and the new text.
    Edit(&'static str, &'static str, &'static str),
    FailedEdit(&'static str, &'static str),
    Prompt,
    Say(&'static str),
    Remark(&'static str),
    Deny(&'static str),
    /// A path, and the numbers of the first and last line.
    ReadLines(&'static str, u32, u32),
    Reply,
    Compact,
    Reminder,
    WaitMinute,
}
use Action::*;

const DEPLOY: Action = Fail("./deploy", "error: no key");
const FIX: Action = Edit("src/cart.py", "a", "b");
const UNDO: Action = Edit("src/cart.py", "b", "a");
const TWEAK: Action = Edit("src/cart.py", "c", "d");
const NEW_TEST: Action = Edit("tests/test_cart.py", "", "def test_total():\n    assert total()");
const FAILING_TEST: Action = Fail("pytest", "FAILED tests/test_cart.py::test_total\n1 failed in 0.2s");
const PASSING_TEST: Action = Run("pytest", "4 passed in 0.2s");
const RETRIES: &str =
    "for attempt in range(3):\n    try: return fetch(url, timeout)\n    except IOError: sleep(2 ** attempt)";
const ADD_RETRIES: Action = Edit("/shop/src/api.py", "return fetch(url)", RETRIES);
const REPLACE_RETRIES: Action = Edit("/shop/src/api.py", RETRIES, "return session.get(url)");
const PARSE: Action = Run("python -m py_compile src/cart.py", "");

fn write_session(home: &Home, actions: &[Action]) {
    let mut agent = Claude::new("s1");
    let mut lines = agent.prompt("Fix the cart");
    for &action in actions {
        let edit = |path, old, new| json!({"file_path": path, "old_string": old, "new_string": new});
        lines += &match action {
            Run(command, output) => agent.shell(command, output, true),
            Fail(command, output) => agent.shell(command, &format!("Exit code 1\n{output}"), false),
            Read(path) => agent.call("Read", json!({"file_path": path}), "text", true),
            Edit(path, old, new) => agent.call("Edit", edit(path, old, new), "updated", true),
            FailedEdit(path, old) => agent.call("Edit", edit(path, old, "x"), "String not found", false),
            Prompt => agent.prompt("Again"),
            Say(text) => agent.prompt(text),
            Remark(text) => agent.remark(text),
            Deny(command) => agent.shell(command, "The user doesn't want to proceed", false),
            ReadLines(path, first, last) => {
                let text: String = (first..=last).map(|it| format!("{it:6}→let item_{it} = {it};\n")).collect();
                agent.call("Read", json!({"file_path": path, "offset": first, "limit": last - first + 1}), &text, true)
            }
            Reply => agent.reply("Done."),
            Compact => agent.prompt("Summary").replacen('{', r#"{"isCompactSummary":true,"#, 1),
            Reminder => agent.prompt("<system-reminder>Keep a list.</system-reminder>"),
            WaitMinute => {
                agent.now += jiff::SignedDuration::from_mins(1);
                continue;
            }
        };
    }
    append(&agent.path(home), lines);
}

/// The patterns that are single slips, which add to the cost and not to the rate.
const SLIPS: [&str; 3] = ["INVALID_CALL", "DISCARDED_EDIT", "FIX_LOOP"];

/// Each pattern with its positions, apart from `SLIPS`. The prompt is at 1, so the first action is at 2.
fn found(report: &Value) -> String {
    describe(report, |name| !SLIPS.contains(&name))
}

fn describe(report: &Value, is_wanted: impl Fn(&str) -> bool) -> String {
    let patterns = report["patterns"].as_array().unwrap().iter().filter(|it| is_wanted(it["name"].as_str().unwrap()));
    patterns.map(|it| format!("{} {}", it["name"].as_str().unwrap(), it["steps"])).collect::<Vec<_>>().join(", ")
}

#[track_caller]
fn finds(expected: &str, actions: &[Action]) {
    let home = Home::new();
    write_session(&home, actions);
    assert_eq!(found(&home.json(&["waste", "last"])), expected);
}

#[track_caller]
fn finds_slips(expected: &str, actions: &[Action]) {
    let home = Home::new();
    write_session(&home, actions);
    assert_eq!(describe(&home.json(&["waste", "last"]), |name| SLIPS.contains(&name)), expected);
}

#[test]
fn blind_retry() {
    finds("BLIND_RETRY [3,5]", &[DEPLOY, DEPLOY, Read("notes"), DEPLOY]);
    finds("", &[DEPLOY, FIX, DEPLOY, Run("./login", ""), DEPLOY, Prompt, DEPLOY]);
    finds("", &[DEPLOY, Fail("./deploy", "error: no region")]);
    finds("BLIND_RETRY [5]", &[Fail("curl localhost", "Connection refused"); 4]);
    finds("", &[Fail("./fetch", "ERROR: Exception:\nReadTimeoutError: no answer"); 3]);
    finds("", &[DEPLOY, Compact, DEPLOY]);
    let (pending, sleep) = (Fail("gh pr checks", "build pending"), Run("sleep 60", ""));
    finds("", &[pending, sleep, WaitMinute, pending]);
    finds("BLIND_RETRY [3]", &[DEPLOY, WaitMinute, DEPLOY]);
    finds("BLIND_RETRY [3]", &[Run("cargo test 2>&1 | tail -3", "test result: FAILED. 1 failed"); 2]);
}

#[test]
fn retrying_a_timeout_is_not_an_unexplained_failure() {
    let recurring = |actions: &[Action]| {
        let home = Home::new();
        write_session(&home, actions);
        home.json(&["waste", "last"])["unexplained"].as_array().unwrap().len()
    };
    assert_eq!(recurring(&[Fail("./a", "timed out"); 3]), 0);
    assert_eq!(recurring(&["./a", "./b", "./c"].map(|it| Fail(it, "timed out"))), 1);
}

#[test]
fn redundant_read() {
    finds("REDUNDANT_READ [4]", &[Read("a"), Reminder, Read("a")]);
    finds("REDUNDANT_READ [4,6]", &[Read("a"), Read("b"), Read("a"), Run("cat b", "x"), Run("cat b", "x")]);
    finds("", &[Read("a"), FIX, Read("a"), Compact, Read("a"), FailedEdit("a", "x"), Read("a")]);
    finds("", &[Run("cat log", "one"), Run("cat log", "two")]);
}

#[test]
fn repeated_search() {
    finds("REPEATED_SEARCH [3]", &[Run("rg cart", "a.py"); 2]);
    let empty = ["rg a", "rg b", "rg c", "rg d", "rg e"].map(|search| Fail(search, ""));
    finds("REPEATED_SEARCH [6]", &empty);
    finds("", &empty[..4]);
    let [a, b, c, d, e] = ["rg cart a", "rg cart b", "rg cart c", "rg cart d", "rg cart e"].map(|it| Fail(it, ""));
    finds("", &[Edit("a.py", "cart()", "basket()"), a, b, c, d, e]);
}

#[test]
fn edit_misfire() {
    finds("EDIT_MISFIRE [3]", &[FailedEdit("a.py", "x"), FailedEdit("a.py", "y")]);
    finds(
        "",
        &[FailedEdit("a.py", "x"), Run("sed -n 1,9p a.py", "z"), FailedEdit("a.py", "y"), FailedEdit("b.py", "y")],
    );
}

#[test]
fn edit_revert() {
    finds("EDIT_REVERT [4]", &[FIX, TWEAK, UNDO]);
    finds("", &[FIX, Prompt, UNDO]);
    finds("", &[PASSING_TEST, FIX, FAILING_TEST, UNDO, PASSING_TEST]);
    finds("", &[Edit("a.py", "go()", "print(x)\ngo()"), Edit("a.py", "print(x)\ngo()", "go()")]);
}

#[test]
fn rework_loop() {
    finds("REWORK_LOOP [5,6,7,8]", &[FAILING_TEST, FIX, FAILING_TEST, TWEAK, FAILING_TEST, TWEAK, FAILING_TEST]);
    let [three, two] = ["FAILED a\n3 failed", "FAILED a\n2 failed"].map(|it| Fail("pytest", it));
    finds("", &[three, FIX, three, TWEAK, two]);
    let [first, second, third] = [
        "t.py:5: AssertionError\nFAILED t.py::test_add - assert 0\n1 failed",
        "t.py:9: AssertionError\nFAILED t.py::test_drop - assert 0\n1 failed",
        "t.py:14: AssertionError\nFAILED t.py::test_sum - assert 0\n1 failed",
    ]
    .map(|it| Fail("pytest -x", it));
    finds("", &[first, FIX, second, TWEAK, third]);
    finds("REWORK_LOOP [5,6]", &[first, FIX, first, TWEAK, first]);
}

#[test]
fn failure_streak() {
    let failures = [Fail("./a", "no a"), Fail("./b", "no b"), Fail("./c", "no c"), Fail("./d", "no d")];
    finds("FAILURE_STREAK [5]", &failures);
    let [a, b, c, _] = failures;
    finds("", &[a, b, c, Fail("echo 'go()' > d.py; python d.py", "NameError")]);
    finds("", &["which a", "diff a b", "test -f c", "d --version"].map(|probe| Fail(probe, "")));
}

#[test]
fn busy_poll() {
    let (poll, sleep) = (Run("gh run view", "queued"), Run("sleep 2", ""));
    finds("BUSY_POLL [8]", &[poll, sleep, poll, sleep, poll, sleep, poll]);
    finds("", &[poll, WaitMinute, poll, WaitMinute, poll, WaitMinute, poll]);
    finds("", &[poll, poll, poll, Run("gh run view", "done")]);
}

#[test]
fn env_blindness() {
    let [one, two] = ["python a.py", "python b.py"].map(|it| Fail(it, "ModuleNotFoundError: No module named 'yaml'"));
    finds("ENV_BLINDNESS [3]", &[one, two]);
    finds("", &[one, Run("pip install pyyaml", ""), two]);
    finds("", &[one, Edit("lib/yaml.py", "", "x"), two]);
}

#[test]
fn syntax_only_verification() {
    finds("SYNTAX_ONLY_VERIFICATION [4]", &[PASSING_TEST, FIX, PARSE, Run("git add .", ""), Reply]);
    finds("SYNTAX_ONLY_VERIFICATION [3]", &[FIX, PARSE, Reply, Prompt, PASSING_TEST]);
    finds("", &[FIX, PARSE]);
    finds("", &[FIX, PARSE, Prompt]);
    finds("", &[FIX, PARSE, Run("mypy .", "Success"), Reply]);
    finds("", &[FIX, PARSE, Run("python src/cart.py", "3"), Reply]);
    finds("", &[Edit("notes.md", "a", "b"), PARSE, Reply]);
}

#[test]
fn red_test_skipped() {
    finds("RED_TEST_SKIPPED [4]", &[FIX, NEW_TEST, PASSING_TEST]);
    finds("", &[NEW_TEST, FAILING_TEST, FIX, PASSING_TEST]);
    finds("", &[NEW_TEST, PASSING_TEST]);
}

#[test]
fn unresolved_failure() {
    finds("UNRESOLVED_FAILURE [3]", &[FIX, FAILING_TEST, Reply]);
    finds("UNRESOLVED_FAILURE [3]", &[FIX, FAILING_TEST, Run("git commit -am wip", "")]);
    finds("", &[FAILING_TEST, Reply]);
    finds("", &[FIX, FAILING_TEST, TWEAK, PASSING_TEST, Reply]);
    finds("", &[FIX, PASSING_TEST, Fail("pytest docs", "FAILED docs/test_links.py"), Reply]);
}

#[test]
fn corrected_work() {
    finds("CORRECTED_WORK [2,4]", &[ADD_RETRIES, Say("Isn't there a library for this?"), REPLACE_RETRIES]);
    finds("CORRECTED_WORK [2,4]", &[ADD_RETRIES, Prompt, Run("git checkout -- src/api.py", "")]);
    finds("CORRECTED_WORK [2,3]", &[ADD_RETRIES, FIX, Say("I reverted your changes. Start over")]);
    finds("CORRECTED_WORK [2]", &[FIX, Say("No, that's wrong"), UNDO]);
    finds("CORRECTED_WORK [2]", &[FIX, Say("Is b safe?"), Remark("You're right, it is not."), UNDO]);
    finds("", &[ADD_RETRIES, Say("No, the cart"), FIX]);
    finds("", &[ADD_RETRIES, Prompt, Edit("/shop/src/api.py", "range(3)", "range(5)")]);
    finds("", &[ADD_RETRIES, Prompt, Prompt, REPLACE_RETRIES]);
    finds("", &[ADD_RETRIES, Run("git commit -am retry", ""), Prompt, Run("git reset --hard", "")]);
    finds("", &[ADD_RETRIES, Say("Split this into two commits"), REPLACE_RETRIES, ADD_RETRIES]);
}

#[test]
fn discarded_edit() {
    finds_slips("DISCARDED_EDIT [2,3]", &[ADD_RETRIES, REPLACE_RETRIES]);
    finds_slips("DISCARDED_EDIT [2]", &[FIX, UNDO]);
    finds_slips("", &[PASSING_TEST, ADD_RETRIES, FAILING_TEST, Run("git restore .", "")]);
    finds_slips("", &[ADD_RETRIES, Run("git restore --staged src/api.py", "")]);
}

#[test]
fn scripted_edit_loop() {
    let check = |errors| Run("npm run check | grep TS", errors);
    let [first, second] =
        [check("src/cart.ts(3,1): error TS2345: no theme"), check("src/cart.ts(9,4): error TS2322: no color")];
    let sed = Run("sed -i 's/a/b/' src/cart.ts", "");
    let python = Run("cat > /tmp/fix.py <<EOF\nopen('src/cart.ts', 'w').write(x)\nEOF\npython3 /tmp/fix.py", "");
    finds("SCRIPTED_EDIT_LOOP [2,3,5,6]", &[sed, first, Read("notes"), python, second]);
    finds("", &[sed, first, python, check("src/shop.ts(1,1): error TS2304: no cart")]);
    finds("", &[sed, first, Edit("src/cart.ts", "a", "b"), second]);
}

#[test]
fn reads_are_compared_by_their_lines() {
    let (whole, part) = (ReadLines("a.rs", 1, 100), ReadLines("a.rs", 20, 50));
    finds("REREAD_AFTER_COMPACTION [4]", &[whole, Compact, part, ReadLines("a.rs", 101, 140), ReadLines("b.rs", 1, 9)]);
    finds("REREAD_IN_CONTEXT [3]", &[whole, part, ReadLines("a.rs", 80, 140)]);
    let home = Home::new();
    write_session(&home, &[whole, part]);
    assert!(home.output(&["waste", "s1"]).contains("REREAD_IN_CONTEXT  advice only"));
    finds("REREAD_IN_CONTEXT [5]", &[whole, Prompt, ReadLines("a.rs", 1, 9), whole]);
    finds("", &[whole, Run("git switch main", ""), whole]);
    finds("", &[whole, Edit("a.rs", "a", "b"), whole]);
}

#[test]
fn missed_search() {
    let miss = Fail("rg 'class Invoice' src", "");
    finds("MISSED_SEARCH [2]", &[miss, Run("rg Invoice", "lib/a.py: Invoice = Bill")]);
    finds("", &[miss, Run("rg Receipt", "lib/a.py: Receipt"), FIX, Run("rg Invoice", "src/cart.py: Invoice")]);
}

#[test]
fn repeated_check() {
    let [tail, grep] =
        ["mise run lint | tail -3", "mise run lint | grep -B2 cart"].map(|it| Run(it, "a.go:3:1: unused"));
    finds("REPEATED_CHECK [3]", &[tail, grep]);
    finds("", &[tail, FIX, grep]);
}

#[test]
fn fix_loop() {
    let [a, b, c] =
        ["cart.py:1:1: no a", "cart.py:2:1: no b", "cart.py:3:1: no c"].map(|it| Run("ruff check | head", it));
    finds_slips("FIX_LOOP [4,5,6,7]", &[a, FIX, b, Read("notes"), TWEAK, c]);
    finds_slips("FIX_LOOP [4]", &[a, FIX, b, TWEAK, Run("ruff check", "")]);
    finds_slips("", &[a, FIX, Run("ruff check | head", "shop.py:1:1: no d")]);
}

#[test]
fn slips_and_refusals_are_reported_and_leave_the_rate_alone() {
    let home = Home::new();
    let guesses = [FailedEdit("a.py", "x"), Fail("cat b", "cat: b: No such file or directory")];
    write_session(&home, &[guesses[0], guesses[1], Deny("git push"), Fail("ls c", "No such file or directory")]);
    let report = home.json(&["waste", "s1"]);
    assert_eq!(describe(&report, |_| true), "INVALID_CALL [2,3], REJECTED_CALL [4]");
    assert_eq!((&report["step_count"], &report["wasted_steps"]), (&json!(3), &json!(0)));
}

#[test]
fn a_test_whose_output_is_collected_later_counts_as_that_test() {
    let (home, mut agent) = (Home::new(), Codex::new(1));
    let mut lines = agent.header();
    for round in 0..3 {
        let test = json!({"cmd": "go test ./...", "workdir": "/shop"});
        let calls = [
            ("exec_command", json!({"cmd": format!("sed -i s/a/{round}/ a.txt")}), "Process exited with code 0".into()),
            ("exec_command", test, format!("Process running with session ID {round}")),
            (
                "write_stdin",
                json!({"session_id": round}),
                "Process exited with code 1\nOutput:\n--- FAIL: TestA".into(),
            ),
        ];
        for (number, (name, arguments, output)) in calls.into_iter().enumerate() {
            let id = format!("{round}-{number}");
            for payload in [
                json!({"type": "function_call", "name": name, "call_id": id, "arguments": arguments.to_string()}),
                json!({"type": "function_call_output", "call_id": id, "output": format!("Chunk ID: 1\nWall time: 1 seconds\n{output}")}),
            ] {
                lines += &format!("{}\n", json!({"type": "response_item", "payload": payload}));
            }
        }
    }
    append(&agent.path(&home), lines);
    assert_eq!(found(&home.json(&["waste", "last"])), "REWORK_LOOP [7,9]");
}

#[test]
fn a_step_is_charged_once_and_advice_is_not_charged() {
    let home = Home::new();
    write_session(&home, &[FIX, NEW_TEST, PASSING_TEST, DEPLOY, DEPLOY, DEPLOY, DEPLOY, DEPLOY]);
    let report = home.json(&["waste", "s1"]);
    assert_eq!(found(&report), "BLIND_RETRY [6,7,8,9], RED_TEST_SKIPPED [4]");
    assert_eq!((&report["step_count"], &report["waste_rate"]), (&json!(8), &json!(0.5)));
    assert_eq!((&report["top_pattern"], &report["sparkline"]), (&json!("BLIND_RETRY"), &json!("▁▁██")));
    let text = home.output(&["waste", "s1"]);
    assert!(text.contains("50.0%, 4 of 8 steps") && text.contains("Tell the agent: Stop"), "{text}");
}

#[test]
fn denied_calls_are_not_steps_and_control_characters_are_escaped() {
    let (home, mut agent) = (Home::new(), Claude::new("s1"));
    let mut lines = agent.prompt("Go");
    for _ in 0..2 {
        lines += &agent.shell("rm -r build", "The user doesn't want to proceed", false);
        lines += &agent.shell("./deploy \u{1b}[2J", "error: \u{7}", false);
    }
    append(&agent.path(&home), lines);
    assert_eq!(home.json(&["waste", "s1"])["step_count"], 2);
    let text = home.output(&["waste", "s1"]);
    assert!(text.contains("./deploy") && !text.contains(['\u{1b}', '\u{7}']), "{text:?}");
}

#[test]
fn long_outputs_are_compared_whole_and_without_their_headers() {
    let (home, mut agent) = (Home::new(), Codex::new(1));
    let mut lines = agent.header();
    let padding = "a line of the file\n".repeat(100);
    for (number, middle) in ["old", "new", "new"].into_iter().enumerate() {
        let output = format!(
            "Chunk ID: {number}\nWall time: {} seconds\nProcess exited with code 0\nOutput:\n{padding}{middle}\n{padding}",
            number * 7
        );
        let arguments = json!({"cmd": "cat notes", "yield_time_ms": number}).to_string();
        for payload in [
            json!({"type": "function_call", "name": "exec_command", "call_id": number.to_string(), "arguments": arguments}),
            json!({"type": "function_call_output", "call_id": number.to_string(), "output": output}),
        ] {
            lines += &format!("{}\n", json!({"type": "response_item", "payload": payload}));
        }
    }
    append(&agent.path(&home), lines);
    assert_eq!(found(&home.json(&["waste", "last"])), "REDUNDANT_READ [3]");
}

#[test]
fn antigravity_is_scored_from_its_short_transcript() {
    let home = Home::new();
    let quoted = |text: &str| json!(text).to_string();
    let command = |line, label| ("run_command", json!({"CommandLine": quoted(line), "toolSummary": quoted(label)}));
    let edit = |old, new| {
        (
            "replace_file_content",
            json!({"TargetFile": quoted("/a.py"), "TargetContent": quoted(old), "ReplacementContent": quoted(new)}),
        )
    };
    let failed = "The command failed with exit code: 2\nOutput:\nerror: no key";
    let mut steps = vec![json!({"source": "USER_EXPLICIT", "type": "USER_INPUT", "content": "Ship it"})];
    for ((name, args), kind, output) in [
        (command("./deploy", "Deploy"), "RUN_COMMAND", failed),
        (command("./deploy", "Deploy again"), "RUN_COMMAND", failed),
        (edit("a", "b"), "CODE_ACTION", "changed"),
        (edit("b", "a"), "CODE_ACTION", "changed"),
        (
            command("python3 -c 'import ast; ast.parse(open(\"/a.py\").read())'", "Check"),
            "RUN_COMMAND",
            "The command completed successfully.",
        ),
    ] {
        steps
            .push(json!({"source": "MODEL", "type": "PLANNER_RESPONSE", "tool_calls": [{"name": name, "args": args}]}));
        steps.push(json!({"source": "MODEL", "type": kind, "content": output}));
    }
    steps.push(json!({"source": "MODEL", "type": "PLANNER_RESPONSE", "content": "Shipped."}));
    let log = home.join(
        ".gemini/antigravity-cli/brain/a9000000-0000-4000-8000-000000000001/.system_generated/logs/transcript.jsonl",
    );
    for (index, mut step) in steps.into_iter().enumerate() {
        (step["step_index"], step["status"]) = (json!(index), json!("DONE"));
        append(&log, format!("{step}\n"));
    }
    assert_eq!(found(&home.json(&["waste", "last"])), "BLIND_RETRY [3], EDIT_REVERT [5], SYNTAX_ONLY_VERIFICATION [6]");
}

#[test]
fn settings_switch_patterns_off_charge_advice_and_add_new_ones() {
    let home = Home::new();
    let push = |branch| Run(branch, "forced update");
    write_session(&home, &[DEPLOY, DEPLOY, FIX, NEW_TEST, PASSING_TEST, push("git push -f a"), push("git push -f b")]);
    home.settings(
        "[waste]\noff = 'blind_retry'\ncharge = ['RED_TEST_SKIPPED']\n\
         [[waste.patterns]]\nname = 'FORCE_PUSH'\nadvice = 'Do not.'\nkind = 'shell'\ntarget = 'push -f'\nallow = 1",
    );
    let report = home.json(&["waste", "s1"]);
    assert_eq!(found(&report), "RED_TEST_SKIPPED [6], FORCE_PUSH [8]");
    assert_eq!((&report["wasted_steps"], &report["patterns"][1]["advice"]), (&json!(2), &json!("Do not.")));
}

#[test]
fn invalid_settings_are_explained() {
    let home = Home::new();
    for (settings, expected) in [
        ("[waste]\noff = ['BLIND']", "the patterns are BLIND_RETRY"),
        ("[[waste.patterns]]\nname = 'A'\nadvice = ''", "would charge every step"),
        ("[[waste.patterns]]\nname = 'A'\nadvice = ''\ntarget = '('", "line 4"),
        ("[[waste.patterns]]\nname = 'BUSY_POLL'\nadvice = ''\nfailed = true", "already a pattern"),
        ("[monitor]\nalert_rate = 15", "such as 0.15"),
    ] {
        home.settings(settings);
        let message = home.run(&["waste", "last"]).fails(2);
        assert!(message.contains(expected), "{message}");
    }
}

/// With these prices a response of the fixture costs $1 for its input and $1 for its output.
const PRICES: &str =
    "[usage.prices.'claude-sonnet-4-5']\ninput = 100000\noutput = 200000\ncache_read = 1\ncache_write = 10";

#[test]
fn a_finding_costs_the_round_trips_of_its_calls() {
    let home = Home::new();
    home.settings(PRICES);
    write_session(&home, &[DEPLOY, DEPLOY, DEPLOY, FIX, NEW_TEST, PASSING_TEST, Deny("git push"), Reply]);
    let report = home.json(&["waste", "s1"]);
    let retries = &report["patterns"][0]["findings"][0];
    assert_eq!((&retries["tokens"], &retries["cost_usd"]), (&json!(30), &json!(4.0)));
    assert_eq!(report["wasted"], json!({"tokens": 45, "cost_usd": 6.0}), "advice is no waste, and a refusal is");
    assert_eq!(report["spent"], json!({"tokens": 120, "cost_usd": 16.0}));
    let text = home.output(&["waste", "s1"]);
    assert!(
        text.contains("$6.00, 45 tokens; 38% of $16.00") && text.contains("(steps 3, 4; $4.00, 30 tokens)"),
        "{text}"
    );
}

#[test]
fn a_rebuilt_cache_is_a_finding_and_is_not_also_the_cost_of_a_call() {
    let (home, mut agent) = (Home::new(), Claude::new("s1"));
    home.settings(PRICES);
    let caching = |lines: String| {
        lines.replace(
            r#""input_tokens":10"#,
            r#""input_tokens":10,"cache_read_input_tokens":0,"cache_creation_input_tokens":100000"#,
        )
    };
    let mut lines =
        agent.prompt("Ship it") + &caching(agent.shell("git push", "The user doesn't want to proceed", false));
    agent.now += jiff::SignedDuration::from_mins(20);
    lines += &caching(agent.reply("Stopped."));
    append(&agent.path(&home), lines);
    let report = home.json(&["waste", "s1"]);
    assert_eq!(found(&report), "REJECTED_CALL [2], CACHE_REBUILD [3]");
    assert_eq!([0, 1].map(|it| report["patterns"][it]["cost_usd"].clone()), [2.0, 1.0]);
    assert!(report["patterns"][1]["findings"][0]["evidence"].as_str().unwrap().contains("a pause of 20m"));
    assert!(report["patterns"][1]["advice"].as_str().unwrap().contains("pause"));

    append(&agent.path(&home), [(); 2].map(|()| caching(agent.reply("More."))).concat());
    assert!(home.output(&["waste", "s1"]).contains("does not show why the cache was lost"));
    assert!(home.output(&["waste"]).contains("for no visible reason"));
}

#[test]
fn without_an_id_patterns_and_sessions_are_ranked_by_cost() {
    let home = Home::new();
    home.settings(PRICES);
    assert!(home.run(&["waste"]).stderr.ends_with("There are no sessions yet.\n"));
    write_session(&home, &[DEPLOY, DEPLOY, Reply]);
    let mut later = Claude { cwd: "/work/blog".to_owned(), ..Claude::new("s2") };
    let mut lines = later.prompt("Publish");
    for day in 0..3 {
        lines +=
            &(later.shell(&format!("git push {day}"), "The user doesn't want to proceed", false) + &later.reply("No."));
        later.now += jiff::SignedDuration::from_hours(24);
    }
    append(&later.path(&home), lines);
    Claude::new("clean").say(&home, "Build");

    let ranked = |flags: &[&str]| {
        let report = home.json(&[&["waste"], flags].concat());
        let rows = |list: &str, key: &str| {
            let rows = report[list].as_array().unwrap().iter();
            rows.map(|it| format!("{} {}", it[key].as_str().unwrap(), it["cost_usd"])).collect::<Vec<_>>()
        };
        [rows("patterns", "name"), rows("sessions", "session_id")].concat().join(", ")
    };
    assert_eq!(ranked(&[]), "REJECTED_CALL 6.0, BLIND_RETRY 2.0, s2 6.0, s1 2.0");
    assert_eq!(ranked(&["--limit", "1"]), "REJECTED_CALL 6.0, BLIND_RETRY 2.0, s2 6.0");
    assert_eq!(ranked(&["--project", "shop"]), "BLIND_RETRY 2.0, s1 2.0");
    assert_eq!(ranked(&["--since", "2026-03-03", "--until", "2026-03-03"]), "REJECTED_CALL 2.0, s2 2.0");
    let text = home.output(&["waste"]);
    assert!(text.starts_with("Waste in 3 sessions: $8.00") && text.contains("  Never repeat a failed"), "{text}");
    home.run(&["waste", "s1", "--since", "2d"]).fails(2);
}
