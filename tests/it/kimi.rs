//! What the files of Kimi Code and the Kimi CLI yield.

use crate::fixtures;
use crate::support::Views;
use crate::views::{calls, described, messages, results, usage, withdrawn};

#[test]
fn copies_yield_nothing_and_an_undo_withdraws_its_prompts() {
    let home = fixtures::synced("kimi");
    assert_eq!(
        messages(&home, "session_lute"),
        [
            "user|Tune the lute",
            "system|A reminder",
            "thinking|Listen first.",
            "assistant|It is in tune.",
            "command|!ls",
            "system|The lute was tuned.",
        ]
    );
    assert_eq!(withdrawn(&home, "session_lute"), ["Smash it"]);
    assert_eq!(calls(&home, "session_lute"), ["Bash|shell|./pluck|error|2", "Bash|shell|./pluck|ok|NULL"]);
    assert_eq!(described(&home, "agent-0@session_lute"), "session_lute|lute|/srv/lute|NULL|Count the strings");
}

#[test]
fn each_request_counts_once_under_its_real_model() {
    let home = fixtures::synced("kimi");
    let expected = ["kimi-k2.5|300|20|600|0", "kimi-k2.5|310|20|600|0", "kimi-k2.5|50|20|600|0"];
    assert_eq!(usage(&home, "session_lute"), expected);
    assert_eq!(usage(&home, "session_fork"), [""; 0]);
    assert_eq!(messages(&home, "session_fork"), ["user|Now the harp"]);
}

#[test]
fn an_old_session_has_whole_arguments_and_its_directory() {
    let home = fixtures::synced("kimi");
    assert_eq!(described(&home, "drum"), "NULL|drum|/srv/drum|NULL|Mend the drum");
    assert_eq!(results(&home, "drum"), ["Edited."]);
    assert_eq!(home.rows("SELECT path, added, removed FROM edits"), ["/srv/drum/skin.txt|1|1"]);
    assert_eq!(usage(&home, "drum"), ["NULL|70|9|0|0"]);
}

#[test]
fn a_migrated_session_owns_only_what_came_after() {
    assert_eq!(messages(&fixtures::synced("kimi"), "ses_drum"), ["user|And the sticks"]);
}
