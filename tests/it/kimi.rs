//! What the files of Kimi Code and the Kimi CLI yield.

use serde_json::json;

use crate::fixtures;
use crate::support::{Home, Views, write};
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

#[test]
fn only_a_session_of_kimi_code_can_be_resumed() {
    let home = fixtures::synced("kimi");
    assert!(home.output(&["resume", "session_lute", "--print"]).contains("kimi --session session_lute"));
    assert!(home.run(&["resume", "drum", "--print"]).stderr.contains("retired Kimi CLI"));
}

#[test]
fn a_short_id_goes_past_the_word_that_all_ids_begin_with() {
    let (home, id) = (Home::new(), "session_5c0ffee0-1111-4222-8333-444444444444");
    let prompt = json!({"type": "context.append_message", "time": 1, "message": {"role": "user", "content": "Strum"}});
    write(&home.join(format!(".kimi-code/sessions/wd/{id}/agents/main/wire.jsonl")), format!("{prompt}\n"));
    assert!(home.output(&["sessions"]).contains("session_5c0ffee0 "));
    assert!(home.output(&["show", "session_5c0ffee0"]).contains("Strum"));
}
