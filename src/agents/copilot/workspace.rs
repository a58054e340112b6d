//! Reads `workspace.yaml`, which holds a session's title.

use serde::{Deserialize, Serialize};

use crate::agents::{Output, Reader, Unreadable};
use crate::model::{Fact, SessionRef, TitleRank};

#[derive(Serialize, Deserialize)]
pub(super) struct WorkspaceReader {
    id_in_path: String,
}

#[derive(Deserialize)]
struct Workspace {
    cwd: Option<String>,
    name: Option<String>,
    /// What older versions have for a name.
    summary: Option<String>,
}

impl WorkspaceReader {
    pub fn new(id_in_path: &str) -> Self {
        Self { id_in_path: id_in_path.to_owned() }
    }
}

impl Reader for WorkspaceReader {
    fn session(&self) -> Option<SessionRef> {
        Some(SessionRef::new(&self.id_in_path))
    }

    fn read(&mut self, text: &str, out: &mut Output) -> Result<(), Unreadable> {
        let workspace: Workspace =
            serde_yaml_ng::from_str(text).map_err(|_| Unreadable::Damaged("not a YAML mapping"))?;
        let said = |text: Option<String>| text.filter(|text| !text.trim().is_empty());
        out.facts([
            // It follows the session around, whereas the log says where it began.
            said(workspace.cwd).map(Fact::LikelyCwd),
            said(workspace.summary).map(|title| Fact::Title(TitleRank::Summary, title)),
            said(workspace.name).map(|title| Fact::Title(TitleRank::Chosen, title)),
        ]);
        Ok(())
    }
}
