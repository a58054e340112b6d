//! Where the agents that share another's format differ from it.

use serde_json::json;

use crate::fixtures;
use crate::support::{Home, Views, write};
use crate::views::{calls, described, messages};

#[test]
fn each_relative_is_read_under_its_own_name() {
    for agent in ["openclaude", "qoder", "traex", "mimo"] {
        let home = fixtures::synced(agent);
        assert_eq!(home.rows("SELECT agent, cwd FROM sessions"), [format!("{agent}|/srv/pond")]);
        assert_eq!(home.rows("SELECT kind, target, status FROM tool_calls"), ["shell|./dredge|ok"], "{agent}");
    }
}

#[test]
fn qoder_has_its_title_in_a_second_file() {
    assert_eq!(described(&fixtures::synced("qoder"), "pond"), "NULL|pond|/srv/pond|NULL|Muddy pond");
}

#[test]
fn iflows_snapshots_of_a_reply_count_once_and_have_no_tokens() {
    let home = fixtures::synced("iflow");
    assert_eq!(messages(&home, "session-pond"), ["user|Dredge the pond", "assistant|Dredging."]);
    assert_eq!(
        calls(&home, "session-pond"),
        ["read_file|read|/srv/pond/map|ok|NULL", "run_shell_command|shell|./drain|ok|NULL"]
    );
    assert_eq!(home.value("SELECT count(*) FROM usage"), "0");
}

#[test]
fn mimos_old_sessions_are_in_session_diff() {
    let home = Home::new();
    for (file, content) in [
        ("session_diff/global/ses_old", json!({"directory": "/srv/pond"})),
        ("message/ses_old/m1", json!({"role": "user"})),
        ("part/m1/p1", json!({"type": "text", "text": "Feed the carp"})),
    ] {
        write(&home.join(format!(".local/share/mimocode/storage/{file}.json")), content.to_string());
    }
    home.sync();
    assert_eq!(home.prompts(), ["Feed the carp"]);
}
