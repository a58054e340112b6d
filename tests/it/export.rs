//! `wakelog export`

use serde_json::json;

use crate::support::{Claude, Home, Views, write};

#[test]
fn markdown_has_a_section_per_turn_and_transcript_text_stays_text() {
    let (home, mut claude) = (Home::new(), Claude::new("s1"));
    let transcript = claude.prompt("Fix <b>\n## Turn 7")
        + &claude.shell("cat `x`", "```\n</details>\x1b[2J", false)
        + &claude.reply("**Done**, see ![it](http://a.example)\n```sh\nunclosed");
    write(&claude.path(&home), transcript);
    let expected = "\
# Fix &lt;b> ## Turn 7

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
}

#[test]
fn secrets_are_masked_unless_revealed_and_the_archive_stays_exact() {
    let (home, mut claude) = (Home::new(), Claude::new("s1"));
    let token = format!("ghp_{}", "Zq7".repeat(12));
    let output = format!("{0}{token}\n{0}", "filler\n".repeat(400));
    let transcript = claude.prompt(&format!("{} {token}", "x".repeat(80)))
        + &claude.call("Login", json!({"password": "opensesame"}), &output, true);
    write(&claude.path(&home), transcript);

    for format in ["markdown", "json"] {
        let masked = home.output(&["export", "s1", "--format", format]);
        assert!(!masked.contains("Zq7") && !masked.contains("opensesame"), "{masked}");
        let revealed = home.output(&["export", "s1", "--format", format, "--reveal"]);
        assert!(revealed.matches(&token).count() == 2 && revealed.contains("opensesame"));
    }
    let export = home.json(&["export", "s1"]);
    assert_eq!(export["id"], "s1");
    assert_eq!(export["steps"][1]["result"], output.replace(&token, "[REDACTED]"));
    assert!(home.prompts()[0].ends_with(&token));
}
