//! `wakelog grep`

use serde_json::json;

use crate::support::{Claude, Codex, Home, Views, append, write};

/// Puts a line in the middle of a long result, where the row does not store it.
fn in_long_result(line: &str) -> String {
    format!("{0}{line}\n{0}", "filler\n".repeat(400))
}

fn lines(home: &Home, args: &[&str]) -> Vec<String> {
    home.output(&[&["grep"], args].concat()).lines().map(str::to_owned).collect()
}

#[test]
fn everything_is_searched_even_when_the_transcript_is_gone() {
    let (home, mut claude) = (Home::new(), Claude::new("s1"));
    let thinking = json!({"role": "assistant", "content": [{"type": "thinking", "thinking": "needle 3"}]});
    let orphan = claude.shell("lost", &in_long_result("needle 0"), true);
    let transcript = [
        orphan.split_inclusive('\n').next_back().unwrap().to_owned(),
        claude.prompt("needle 1"),
        claude.prompt("<system-reminder>\nneedle 2\n</system-reminder>"),
        claude.line("assistant", thinking),
        claude.call("Read", json!({"file_path": "needle 4"}), &in_long_result("needle 5"), true),
        claude.reply("needle 6"),
    ];
    write(&claude.path(&home), transcript.concat());
    home.sync();
    std::fs::remove_file(claude.path(&home)).unwrap();

    let expected = ["::result", ":1:prompt", ":2:system", ":3:thinking", ":4:input", ":4:result", ":5:reply"];
    let expected: Vec<_> = (0..).zip(expected).map(|(n, place)| format!("s1{place}:needle {n}")).collect();
    assert_eq!(lines(&home, &[r"^needle \d$"]), expected);
    assert_eq!(lines(&home, &["needle", "--in", "thinking,input"]), expected[3..5]);
    let found = home.json(&["grep", "needle 5"]);
    assert_eq!([&found["line"], &found["position"], &found["name"]], [&json!(401), &json!(4), &json!("Read")]);
}

#[test]
fn the_decoded_text_is_matched_however_it_is_escaped() {
    let (home, mut claude, mut codex) = (Home::new(), Claude::new("s1"), Codex::new(1));
    let text = "say \"héllo\"\t<a/b> C:\\dir 🦀";
    let escaped = claude.shell("cat", &in_long_result(text), true);
    let escaped = [("é", r"\u00E9"), ("<a/b", r"\u003ca\/b"), ("🦀", r"\ud83e\udd80"), ("say", r"s\u0061y")]
        .iter()
        .fold(escaped, |line, (plain, escape)| line.replace(plain, escape));
    write(&claude.path(&home), escaped);
    let envelope = json!({"output": in_long_result(text), "metadata": {"exit_code": 0}}).to_string();
    let items = [
        json!({"type": "function_call", "name": "shell", "call_id": "c", "arguments": "{}"}),
        json!({"type": "function_call_output", "call_id": "c", "output": envelope.replace('é', r"\u00e9")}),
    ];
    let items = items.map(|item| format!("{}\n", json!({"type": "response_item", "payload": item})));
    write(&codex.path(&home), codex.header() + &items.concat());

    for pattern in ["say", "\"héllo\"\t", "(?i)HÉLLO", "<a/b>", r"C:\\dir", "🦀$", r"\w{5}.\s<"] {
        let found = home.json_lines(&["grep", pattern]);
        assert_eq!(found.iter().map(|found| &found["text"]).collect::<Vec<_>>(), [text; 2], "{pattern}");
    }
    for escape in ["u00e9", "nfiller", "tool_use_id"] {
        home.run(&["grep", "-i", escape]).fails(4);
    }
}

#[test]
fn a_long_session_is_searched_whole_and_in_order_across_chunks() {
    let (home, mut claude) = (Home::new(), Claude::new("s1"));
    let padding = |n: usize| "x".repeat(if n == 7 { 3 << 20 } else { 300 });
    let calls = (0..4200).map(|n| claude.shell("a", &format!("{0}\nrow {n}\n{0}", padding(n)), true));
    let transcript: String = calls.collect();
    // The first sync stores half of a line.
    let (first, rest) = transcript.split_at(transcript.find(r"ow 4000\n").unwrap());
    for part in [first, rest] {
        append(&claude.path(&home), part);
        home.sync();
    }
    let expected: Vec<_> = (0..4200).map(|n| format!("s1:{}:result:row {n}", n + 1)).collect();
    assert_eq!(lines(&home, &["^row "]), expected);
    assert_eq!(lines(&home, &["^row ", "--limit", "2"]), expected[..2]);
}

#[test]
fn flags_work_as_in_ripgrep() {
    let (home, mut claude) = (Home::new(), Claude::new("s1"));
    write(&claude.path(&home), claude.prompt("one\r\nCat\r\nconcat\r\nc.t -x\r\nlast\x1b[2J"));
    let texts = |args: &[&str]| lines(&home, args).join("|").replace("s1:1:prompt:", "");
    assert_eq!(texts(&["c.t$"]), "concat");
    assert_eq!(texts(&["-i", "cat"]), "Cat|concat");
    assert_eq!(texts(&["-iw", "cat"]), "Cat");
    assert_eq!(texts(&["-F", "c.t"]), "c.t -x");
    assert_eq!(texts(&["-e", "-x", "-e", r"\Alast"]), "c.t -x|last␛[2J");
    assert_eq!(texts(&["-C1", "Cat"]), "s1-1-prompt-one|Cat|s1-1-prompt-concat");
    assert_eq!(texts(&["-A1", "one|-x"]), "one|s1-1-prompt-Cat|--|c.t -x|s1-1-prompt-last␛[2J");
    assert_eq!(texts(&["-ic", "c"]), "s1:3");
    assert_eq!(texts(&["-l", "c"]), "s1");
    let found = home.json(&["grep", "-B2", "concat"]);
    assert_eq!(found["before"], json!(["one", "Cat"]));
    home.run(&["grep", r"one\s+Cat"]).fails(4);
    assert!(home.run(&["grep", "f("]).fails(2).contains("-F"));
    assert!(home.run(&["grep", r"a\nb"]).fails(2).contains("one line"));
}

#[test]
fn copies_and_superseded_versions_are_reported_once() {
    let (home, mut parent) = (Home::new(), Claude::new("parent"));
    let history = parent.prompt("go") + &parent.shell("cat", &in_long_result("needle old"), true);
    write(&parent.path(&home), &history);
    let mut fork = parent.fork("fork");
    fork.now = "2026-04-01T00:00:00Z".parse().unwrap();
    write(&fork.path(&home), history.clone() + &fork.reply("more"));
    assert_eq!(lines(&home, &["needle"]).len(), 1);
    assert_eq!(lines(&home, &["needle", "--session", "fork"]), ["fork:2:result:needle old"]);

    for session in [&parent, &fork] {
        write(&session.path(&home), history.replace("needle old", "needle newer"));
    }
    assert_eq!(home.json(&["grep", "needle"])["text"], "needle newer");
}

#[test]
fn a_copy_with_new_timestamps_is_reported_only_while_its_source_is_missing() {
    let (home, mut source) = (Home::new(), Codex::new(1));
    for mut fork in [Codex::new(2), Codex::new(3)] {
        let header = fork.header().replacen("\"cwd\"", &format!("\"forked_from_id\":\"{}\",\"cwd\"", source.id), 1);
        let burst = (header + &fork.turn("needle")).replace("09:00:0", "09:00:00.00").replace(".000Z", "Z");
        write(&fork.path(&home), burst);
    }
    home.sync();
    assert_eq!(home.value("SELECT count(*) FROM all_messages WHERE inherited AND text = 'needle'"), "2");
    assert_eq!(lines(&home, &["needle"]).len(), 1);
    write(&source.path(&home), source.header() + &source.turn("needle"));
    assert_eq!(home.json(&["grep", "needle"])["session_id"], source.id);
}

#[test]
fn an_attachment_is_searched_and_reported_at_its_call() {
    let (home, mut claude) = (Home::new(), Claude::new("s1"));
    let file = claude.path(&home).with_extension("").join("tool-results/b7k2.txt");
    let note = format!(
        "<persisted-output>\nOutput too large. Saved to: {}\n\nPreview:\nneedle shown\nfiller\nfil\n</persisted-output>",
        file.display()
    );
    write(&claude.path(&home), claude.prompt("go") + &claude.shell("make", &note, true));
    write(&file, format!("needle shown\n{}needle hidden\n", "filler\n".repeat(900_000)));
    write(&file.with_file_name("stray.txt"), "needle stray");

    let expected = ["s1:2:result:needle shown", "s1:2:result:needle hidden", "s1::result:needle stray"];
    assert_eq!(lines(&home, &["needle"]), expected);
    assert_eq!(home.json(&["grep", "hidden"])["line"], 900_002);
    home.run(&["grep", "hidden", "--until", "2026-03-01"]).fails(4);
}

#[test]
fn the_invert_match_flag_is_refused() {
    let home = Home::new();
    Claude::new("s").say(&home, "Something to log");
    assert!(home.run(&["grep", "-v", "cart"]).fails(2).contains("'-v'"));
    assert!(home.run(&["grep", "--verbose", "cart"]).fails(4).contains("debug"));
}
