//! Reads the desktop app's record of a session. It also holds the settings of connectors, so it is never stored.

use serde::{Deserialize, Serialize};

use crate::agents::common::Lenient;
use crate::agents::{Output, Reader, Unreadable};
use crate::model::{Fact, SessionRef, TitleRank};

/// The project of the Cowork tasks that were given no folder.
const COWORK: &str = "Cowork";

#[derive(Serialize, Deserialize)]
pub(super) struct DesktopReader;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Record {
    cli_session_id: Lenient<String>,
    title: Lenient<String>,
    cwd: Lenient<String>,
    process_name: Lenient<String>,
    user_selected_folders: Lenient<Vec<Lenient<String>>>,
}

impl Record {
    /// Cowork runs in a virtual machine, or in a folder of the task's own.
    fn is_cowork(&self) -> bool {
        let cwd = self.cwd.or_empty();
        self.process_name.is_some() || cwd.starts_with("/sessions/") || cwd.contains("/local-agent-mode-sessions/")
    }
}

impl Reader for DesktopReader {
    fn read(&mut self, text: &str, out: &mut Output) -> Result<(), Unreadable> {
        let record: Record = serde_json::from_str(text)?;
        let Some(id) = record.cli_session_id.text() else { return Ok(()) };
        out.enter(&SessionRef::new(id));
        out.title(TitleRank::Chosen, record.title.owned());
        if record.is_cowork() {
            let folder = record.user_selected_folders.items().find(|folder| !folder.is_empty());
            out.fact(folder.cloned().map_or_else(|| Fact::ChosenProject(COWORK.to_owned()), Fact::ChosenCwd));
        }
        Ok(())
    }
}
