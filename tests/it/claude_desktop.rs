//! The desktop app's records give Claude Code's sessions their title and project.

use serde_json::{Value, json};

use crate::support::{Claude, Home, Views, write};

const APP: &str = if cfg!(target_os = "macos") { "Library/Application Support/Claude" } else { ".config/Claude" };
const SESSIONS: &str = "SELECT id, title, project, cwd FROM sessions ORDER BY id";

#[test]
fn a_record_names_its_session_whichever_comes_first_and_is_not_stored() {
    let (cowork, code) = (format!("{APP}/local-agent-mode-sessions/a/o"), format!("{APP}/claude-code-sessions/a/o"));
    let record = |folder: &str, id: &str, mut fields: Value| {
        (fields["cliSessionId"], fields["title"], fields["connectors"]) =
            (json!(id), json!(id.to_uppercase()), json!("key"));
        (format!("{folder}/local_{id}.json"), fields.to_string())
    };
    let records = [
        record(&cowork, "bills", json!({"cwd": "/sessions/calm-owl", "userSelectedFolders": ["/srv/bills"]})),
        record(&cowork, "essay", json!({"cwd": "/sessions/shy-elk", "userSelectedFolders": []})),
        record(&cowork, "never-run", json!({})),
        record(&code, "tab", json!({"cwd": "/srv/elsewhere"})),
    ];
    let in_task = |id| format!("{cowork}/local_{id}/.claude/projects");
    let transcripts = [(in_task("bills"), "bills"), (in_task("essay"), "essay"), (".claude/projects".into(), "tab")]
        .map(|(folder, id)| (format!("{folder}/p/{id}.jsonl"), Claude::new(id).turn(id)));

    for order in [[&records[..], &transcripts], [&transcripts, &records]] {
        let (home, other) = (Home::new(), Home::new());
        for files in order {
            files.iter().for_each(|(path, text)| write(&home.join(path), text));
            home.sync();
        }
        home.output(&["sync", "--full"]);
        let sessions = home.rows(SESSIONS);
        assert_eq!(sessions[..2], ["bills|BILLS|bills|/srv/bills", "essay|ESSAY|Cowork|NULL"]);
        assert!(sessions.len() == 3 && sessions[2].starts_with("tab|TAB|") && !sessions[2].contains("elsewhere"));
        assert_eq!(home.value("SELECT count(*) FROM originals WHERE kept"), "3");
        other.output(&["import", home.database().to_str().unwrap()]);
        assert_eq!(other.rows(SESSIONS), sessions);
    }
}
