//! `wakelog export`

use serde_json::json;

use crate::support::{Claude, Home, Views, write};

#[test]
fn markdown_has_a_section_per_turn_and_escapes_transcript_text() {
    let (home, mut claude) = (Home::new(), Claude::new("s1"));
    let transcript = claude.prompt("Fix <b>\n## Turn 7")
        + &claude.shell("cat `x`", "```\n</details>\x1b[2J", false)
        + &claude.reply("**Done**, see ![it](http://a.example)\n```sh\nunclosed");
    write(&claude.path(&home), transcript);
    let expected = "\
# Fix &lt;b> Turn 7

- **Agent:** claude
- **Session:** `s1`
- **Project:** shop
- **Directory:** `/work/shop`
- **Branch:** `main`
- **Started:** 2026-03-02 09:00 UTC

## Turn 1 · 2026-03-02 09:00

### User

> Fix &lt;b>  \n> \\## Turn 7

### Assistant

→ **Bash** `` cat `x` `` (error)

<details><summary>Input and result (18 B)</summary>

```
command: cat `x`
```

````
```
</details>␛[2J
````

</details>

**Done**, see !\\[it]\\(http://a.example)
```sh
unclosed
```
";
    assert_eq!(home.output(&["export", "last"]), expected);
    assert!(!home.output(&["export", "last", "--brief"]).contains("details"));
    assert!(home.run(&["export", "last", "--brief", "--json"]).fails(2).contains("--brief"));
}

#[test]
fn a_random_id_is_kept_where_a_random_word_is_masked() {
    let (home, id) = (Home::new(), "q7Lm2Xv9Rt4Kp8Zs1Nw6Hd3Fj5");
    Claude::new(id).say(&home, &format!("try {id}"));
    let session = home.json(&["export", "last"]);
    assert_eq!([&session["id"], &session["steps"][0]["text"]], [id, "try [REDACTED]"]);
}

#[test]
fn secrets_are_masked_unless_revealed_and_the_archive_stays_exact() {
    let (home, mut claude) = (Home::new(), Claude::new("s1"));
    let token = format!("ghp_{}", "Zq7".repeat(12));
    let output = format!("{0}{token}\n{0}", "filler\n".repeat(400));
    let transcript = claude.prompt(&format!("{} {token}", "x".repeat(80)))
        + &claude.call("Login", json!({"password": "opensesame"}), &output, true);
    write(&claude.path(&home), transcript);

    for export in [&["export", "s1"][..], &["export", "s1", "--json"]] {
        let masked = home.output(export);
        assert!(!masked.contains("Zq7") && !masked.contains("opensesame"), "{masked}");
        let revealed = home.output(&[export, &["--reveal"]].concat());
        assert!(revealed.matches(&token).count() == 2 && revealed.contains("opensesame"));
    }
    let export = home.json(&["export", "s1"]);
    assert_eq!(export["id"], "s1");
    assert_eq!(export["steps"][1]["result"], output.replace(&token, "[REDACTED]"));
    assert!(home.prompts()[0].ends_with(&token));
}

#[test]
fn output_saved_in_a_separate_file_is_exported_whole_with_its_call() {
    let (home, mut claude) = (Home::new(), Claude::new("s1"));
    let folder = claude.path(&home).with_extension("").join("tool-results");
    let note = |name: &str| format!("Too large; see {}\n{}", folder.join(name).display(), "start\n".repeat(300));
    let output = format!("{}the hidden end\n", "start\n".repeat(9000));
    let transcript = claude.prompt("go")
        + &claude.shell("make", &note("own.txt"), true)
        + &claude.shell("ls", "own.txt", true)
        + &claude.shell("shoot", &note("shot.png"), true);
    write(&claude.path(&home), &transcript);
    let (mut fork, mut subagent) = (claude.fork("s2"), claude.fork("sub"));
    write(&fork.path(&home), transcript + &fork.turn("and then"));
    let delegated = subagent.prompt("look") + &subagent.shell("find", &note("theirs.txt"), true);
    write(&folder.with_file_name("subagents/agent-a1.jsonl"), delegated);
    write(&folder.join("own.txt"), &output);
    write(&folder.join("theirs.txt"), "what the subagent found");
    write(&folder.join("shot.png"), b"\x89PNG\0");
    home.sync();
    std::fs::remove_dir_all(home.join(".claude")).unwrap();

    for session in ["s1", "s2"] {
        let steps = &home.json(&["export", session])["steps"];
        assert!(steps[1]["result"] == output && steps[1]["result_bytes"] == output.len(), "{session}");
        assert_eq!([&steps[2]["result"], &steps[3]["result"]], ["own.txt", &note("shot.png")]);
    }
    assert!(home.output(&["export", "s1"]).contains("the hidden end"));
    assert!(home.output(&["show", "s1", "--full"]).contains("the hidden end"));
    assert_eq!(home.json(&["export", "a1"])["steps"][1]["result"], "what the subagent found");
}
