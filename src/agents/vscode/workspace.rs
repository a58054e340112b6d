//! Reads `workspace.json`, which names the directory of the chats in its folder.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::agents::common::{Lenient, components, path_in_uri};
use crate::agents::{Output, Reader, Unreadable};
use crate::model::{Fact, SessionRef, Shape, Source};

#[derive(Serialize, Deserialize)]
pub(crate) struct WorkspaceReader(SessionRef);

/// The hidden session that holds a workspace's directory.
pub(crate) fn workspace_session(id: &str) -> SessionRef {
    SessionRef::within(id, "workspace")
}

impl WorkspaceReader {
    pub fn of(file: &Path) -> Option<Self> {
        let [.., id, "workspace.json"] = components(file)[..] else { return None };
        Some(Self(workspace_session(id)))
    }

    pub fn source(file: &Path) -> Option<Source> {
        Some(Source::new(format!("{}/workspace.json", Self::of(file)?.0.native_id), Shape::IndexDocument))
    }
}

impl Reader for WorkspaceReader {
    fn read(&mut self, text: &str, out: &mut Output) -> Result<(), Unreadable> {
        #[derive(Deserialize)]
        struct Workspace {
            folder: Lenient<String>,
            workspace: Lenient<String>,
        }

        let Workspace { folder, workspace } = serde_json::from_str(text)?;
        // The file of a workspace that was never saved lies in the editor's own folder.
        let saved = workspace.text().filter(|file| file.ends_with(".code-workspace"));
        if let Some(uri) = folder.text().or_else(|| Some(saved?.rsplit_once('/')?.0)) {
            out.enter(&self.0);
            out.fact(Fact::Cwd(path_in_uri(uri)));
        }
        Ok(())
    }
}
