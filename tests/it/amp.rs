//! What Amp's threads yield.

use crate::fixtures;
use crate::support::{Views, write};
use crate::views::{calls, described, messages, usage};

#[test]
fn each_call_has_the_outcome_of_its_run() {
    let home = fixtures::synced("amp");
    assert_eq!(described(&home, "T-well"), "NULL|old well|/srv/old well|main|Dry well");
    assert_eq!(messages(&home, "T-well"), ["user|Sound the well", "assistant|It is dry."]);
    assert_eq!(
        calls(&home, "T-well"),
        [
            "Bash|shell|./sound|error|1",
            "edit_file|edit|/srv/old well/depth|denied|NULL",
            "Read|read|/srv/rope|pending|NULL"
        ]
    );
}

#[test]
fn the_ledger_adds_only_what_the_replies_lack() {
    assert_eq!(
        usage(&fixtures::synced("amp"), "T-well"),
        ["claude-opus-4-6|3|50|600|297", "claude-haiku-4-5|4|6|NULL|NULL", "claude-haiku-4-5|80|2|NULL|NULL"]
    );
}

#[test]
fn a_stub_replaces_nothing_and_is_no_session() {
    let home = fixtures::synced("amp");
    for id in ["T-well", "T-stub"] {
        write(&home.join(format!(".local/share/amp/threads/{id}.json")), format!(r#"{{"id":"{id}","messages":[]}}"#));
    }
    home.sync();
    assert_eq!(home.rows("SELECT id FROM sessions"), ["T-well"]);
    assert_eq!(home.prompts(), ["Sound the well"]);
}
