//! Edits as diffs: `show --diff`, `show --full` and `export`.

use std::process::Command;

use serde_json::json;

use crate::support::{Claude, Home, Run, append, write};

/// Replaces text in a file's content, and returns the lines that Claude Code would record for that.
fn edit(claude: &mut Claude, content: &mut String, old: &str, new: &str) -> String {
    let input = json!({"file_path": "/work/shop/a.txt", "old_string": old, "new_string": new});
    let lines = claude.edit("Edit", input, json!({"originalFile": content}));
    *content = content.replace(old, new);
    lines
}

#[test]
fn git_can_apply_the_diff_of_a_session_or_of_each_turn() {
    for seed in 0..5 {
        let (home, mut claude, mut random) = (Home::new(), Claude::new("s1"), fastrand::Rng::with_seed(seed));
        let start = (0..40).map(|number| format!("\tline <{number}>")).collect::<Vec<_>>().join("\n");
        let (mut content, mut numbers, mut lines) = (start.clone(), Vec::from_iter(0..40), String::new());
        random.shuffle(&mut numbers);
        for (turn, numbers) in numbers[..12].chunks(6).enumerate() {
            lines += &claude.prompt("Change it");
            for number in numbers {
                let new = random.choice(["", "changed", "split\n-- in two", "\n\n"]).unwrap();
                lines += &edit(&mut claude, &mut content, &format!("<{number}>"), new);
            }
            lines += &claude.shell(["echo one > b.txt", "echo two >> b.txt && mv b.txt c.txt"][turn], "", true);
        }
        append(&claude.path(&home), lines);

        for selections in [&["1..2"][..], &["1", "2"]] {
            let folder = tempfile::tempdir().unwrap();
            write(&folder.path().join("a.txt"), &start);
            for turns in selections {
                let diff = home.output(&["show", "s1", "--diff", "--turn", turns]);
                assert_eq!(diff.matches("+++ b/a.txt").count(), 1, "{diff}");
                Run::of(Command::new("git").arg("apply").current_dir(&folder), &diff).ok();
            }
            let read = |name| std::fs::read_to_string(folder.path().join(name)).ok();
            let expected = [Some(content.clone()), None, Some("one\ntwo\n".to_owned())];
            assert_eq!(["a.txt", "b.txt", "c.txt"].map(read), expected, "seed {seed}");
        }
    }
}

#[test]
fn a_diff_leaves_out_what_others_changed_and_says_what_it_does_not_know() {
    let (home, mut claude, mut content) = (Home::new(), Claude::new("s1"), "one\ntwo\n".to_owned());
    let mut lines = edit(&mut claude, &mut content, "one", "1");
    content += "by hand\n";
    lines += &edit(&mut claude, &mut content, "two", "2");
    lines +=
        &claude.call("Edit", json!({"file_path": "b.txt", "old_string": "a\nb", "new_string": "a\nc"}), "done", true);
    lines +=
        &claude.call("Edit", json!({"file_path": "c.txt", "old_string": "a", "new_string": "b"}), "not found", false);
    append(&claude.path(&home), lines + &claude.shell("rm d.txt", "", true));
    let expected = " a.txt  +2 -2\n b.txt  +1 -1\n d.txt  +0 -?  deleted\n 3 files changed, +3 -3?\n\n\
        --- a/a.txt\n+++ b/a.txt\n@@ -1,2 +1,2 @@\n-one\n+1\n two\n\n\
        --- a/a.txt\n+++ b/a.txt\n@@ -1,3 +1,3 @@\n 1\n-two\n+2\n by hand\n\n\
        --- a/b.txt\n+++ b/b.txt\n@@ -2,2 +2,2 @@ the line numbers were not recorded\n a\n-b\n+c\n\n\
        --- a/d.txt\n+++ /dev/null\n(the text was not recorded)\n";
    assert_eq!(home.output(&["show", "s1", "--diff"]), expected);
}

#[test]
fn every_output_shows_an_edit_as_a_diff_that_is_safe_to_print() {
    let (home, mut claude) = (Home::new(), Claude::new("s1"));
    let body = "MIIEowIBAAKCAQEAx7Kq2LmN9pQrS4tUvW8yZaBcDeFgHiJkLmNoPqRsTuVwXyZ0";
    let key =
        format!("-----BEGIN RSA PRIVATE KEY-----\n{}-----END RSA PRIVATE KEY-----\n", format!("{body}\n").repeat(6));
    let mut content = key + "let total = price * 2;\n";
    append(&claude.path(&home), edit(&mut claude, &mut content, "price", "cost\u{1b}"));
    for args in [&["show", "s1", "--diff"][..], &["show", "s1", "--full"], &["export", "s1"]] {
        let output = home.output(args);
        let lines: Vec<_> = output.lines().map(str::trim_start).collect();
        assert!(
            lines.windows(2).any(|pair| pair == ["-let total = price * 2;", "+let total = cost␛ * 2;"]),
            "{output}"
        );
    }
    assert!(
        !home.output(&["export", "s1"]).contains(body),
        "a key in the context is masked although its start is not shown"
    );

    let coloured = Run::of(home.command(&["show", "s1", "--diff"]).env("CLICOLOR_FORCE", "1"), "").ok();
    assert!(coloured.contains("\u{1b}[7m\u{1b}[31mprice\u{1b}[0m"), "{coloured:?}");
}

#[test]
fn a_subagents_edits_are_in_the_diff_of_the_turn_that_it_worked_in() {
    let (home, mut claude, mut content) = (Home::new(), Claude::new("s1"), "one\n".to_owned());
    let first = claude.prompt("Count") + &edit(&mut claude, &mut content, "one", "two") + &claude.prompt("Delegate");
    let mut subagent = claude.fork("sub");
    let work = subagent.prompt("Count on") + &edit(&mut subagent, &mut content, "two", "three");
    claude.now = subagent.now;
    append(&claude.path(&home), first + &claude.reply("Done."));
    append(&claude.path(&home).with_extension("").join("subagents/agent-a1.jsonl"), work);
    for (turns, expected) in [("1", "-one\n+two\n"), ("2", "-two\n+three\n"), ("1..2", "-one\n+three\n")] {
        let diff = home.output(&["show", "s1", "--diff", "--turn", turns]);
        assert!(diff.ends_with(expected), "{turns}: {diff}");
    }
}
