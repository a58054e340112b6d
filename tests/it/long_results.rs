//! A row stores the ends of a long result, and the rest is read from the original.

use crate::fixtures::{self, File};
use crate::support::{Home, Views};

#[test]
fn a_long_result_is_shown_whole() {
    let padding = "padding ".repeat(10_000);
    for (agent, session, result) in [
        ("gemini", "9e000001", "No match for old_string"),
        ("copilot", "k5@", "tides.csv"),
        ("pi", "b1000001", "too steep"),
        ("qwen", "9ae00001", "Nothing to replace"),
        ("cline", "1772460000000", "Timed out"),
        ("cline", "1772460100000", "drawer two"),
        ("droid", "helper", "no such folder"),
        ("kimi", "session_lute", "flat"),
        ("grok", "01900001", "squeak"),
        ("hermes", "20260302_090000_a1", "jammed"),
        ("vibe", "rye", "sticky"),
    ] {
        let home = Home::new();
        for File { path, text } in fixtures::files(agent) {
            File { path, text: text.replace(result, &format!("{padding}MIDDLE {padding}")) }.install(&home);
        }
        assert!(home.output(&["show", session, "--full"]).contains("MIDDLE"), "{result}");
        assert_eq!(home.value("SELECT count(*) FROM all_tool_calls WHERE result LIKE '%MIDDLE%'"), "0");
    }
}
