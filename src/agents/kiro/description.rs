//! Reads the document beside a log, which has the session's title, directory, model and parent.

use serde::{Deserialize, Serialize};

use crate::agents::common::{Lenient, Time, path_in_uri};
use crate::agents::{Output, Reader, Unreadable};
use crate::model::{Fact, SessionRef, TitleRank};

#[derive(Serialize, Deserialize)]
pub(super) struct DescriptionReader(pub SessionRef);

#[derive(Deserialize)]
struct Description {
    title: Lenient<String>,
    cwd: Lenient<String>,
    #[serde(rename = "workspacePaths")]
    workspace_paths: Lenient<Vec<Lenient<String>>>,
    #[serde(alias = "createdAt")]
    created_at: Time,
    updated_at: Time,
    #[serde(rename = "modelId")]
    model_id: Lenient<String>,
    session_state: Lenient<State>,
    parent_session_id: Lenient<String>,
    /// Ordinary sessions say `subagent` too.
    session_created_reason: Lenient<String>,
}

#[derive(Deserialize)]
struct State {
    rts_model_state: Lenient<ModelState>,
}

#[derive(Deserialize)]
struct ModelState {
    model_info: Lenient<Model>,
}

#[derive(Deserialize)]
struct Model {
    model_id: Lenient<String>,
}

impl Description {
    /// `auto` means that Kiro chooses a model, and does not say which.
    fn model(&self) -> Option<String> {
        let of_cli = || self.session_state.as_ref()?.rts_model_state.as_ref()?.model_info.as_ref()?.model_id.owned();
        self.model_id.owned().or_else(of_cli).filter(|model| model != "auto")
    }
}

impl Reader for DescriptionReader {
    fn session(&self) -> Option<SessionRef> {
        Some(self.0.clone())
    }

    fn read(&mut self, text: &str, out: &mut Output) -> Result<(), Unreadable> {
        let session: Description = serde_json::from_str(text)?;
        let cwd = session.cwd.text().or(session.workspace_paths.items().next().map(String::as_str));
        let parent = session.parent_session_id.text().map(SessionRef::new);
        let origin = match session.session_created_reason.or_empty() {
            "rewind" => Some(Fact::Forked { from: parent, at: session.created_at.0 }),
            _ => parent.map(Fact::Parent),
        };
        out.facts([cwd.map(path_in_uri).map(Fact::Cwd), origin, session.model().map(Fact::Model)]);
        out.title(TitleRank::Generated, session.title.owned().filter(|title| title != "New Session"));
        out.active_at(session.created_at.0);
        out.active_at(session.updated_at.0);
        Ok(())
    }
}
