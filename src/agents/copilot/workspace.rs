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
    /// Older versions write this in place of `name`.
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
        let non_blank = |text: Option<String>| text.filter(|text| !text.trim().is_empty());
        out.facts([
            // This is the latest directory. The log has the initial one, which takes precedence.
            non_blank(workspace.cwd).map(Fact::LikelyCwd),
            non_blank(workspace.summary).map(|title| Fact::Title(TitleRank::Summary, title)),
            non_blank(workspace.name).map(|title| Fact::Title(TitleRank::Chosen, title)),
        ]);
        Ok(())
    }
}
