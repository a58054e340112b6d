//! What Windsurf's hook transcripts yield.

use crate::fixtures;
use crate::support::Views;
use crate::views::{calls, described, messages};

#[test]
fn each_step_is_a_message_or_a_call_with_its_outcome() {
    let home = fixtures::synced("windsurf");
    assert_eq!(messages(&home, "kite")[1..], ["assistant|Done.", "user|Again", "assistant|Done."]);
    assert_eq!(
        calls(&home, "kite"),
        [
            "view_file|read|/srv/kite/tail 1.md|ok|NULL",
            "code_action|edit|/srv/kite/tail 1.md|ok|NULL",
            "run_command|shell|fly|error|2",
            "run_command|shell|rm kite|denied|NULL",
            "list_resources|other|NULL|error|NULL",
        ]
    );
    assert_eq!(home.rows("SELECT path, added, removed FROM edits"), ["/srv/kite/tail 1.md|1|0"]);
    assert_eq!(described(&home, "kite"), "NULL|kite|/srv/kite|NULL|Mend the kite 🪁");
}
