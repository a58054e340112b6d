//! Reads the export of one of the editor's chats.

use serde::{Deserialize, Serialize};

use super::bubble::Bubble;
use crate::agents::common::{Item, Lenient, Time, path_in_uri};
use crate::agents::vscode::workspace_session;
use crate::agents::{Output, Reader, Unreadable};
use crate::model::{CallKind, Ending, Fact, Key, Role, SessionRef, TitleRank, Undo, Usage};

#[derive(Serialize, Deserialize)]
pub(crate) struct ExportReader;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Export {
    /// The end of an export lacks it.
    chat: Lenient<Chat>,
    pub bubbles: Vec<Entry>,
    id: String,
    workspace_id: Lenient<String>,
    summary: Summary,
}

#[derive(Deserialize)]
struct Chat {
    /// The bubbles of an early chat.
    conversation: Lenient<Vec<Lenient<Bubble>>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Entry {
    pub id: String,
    is_listed: bool,
    bubble: Option<Lenient<Bubble>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Summary {
    name: Lenient<String>,
    created_at: Time,
    last_updated_at: Time,
    status: Lenient<String>,
    model_config: Lenient<Model>,
    workspace_identifier: Lenient<Workspace>,
    subagent_info: Lenient<Subagent>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Model {
    pub model_name: Lenient<String>,
}

#[derive(Deserialize)]
struct Workspace {
    id: Lenient<String>,
    uri: Lenient<Uri>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Uri {
    fs_path: Lenient<String>,
    path: Lenient<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Subagent {
    parent_composer_id: Lenient<String>,
}

impl Entry {
    pub fn listed(&self) -> Option<&Bubble> {
        self.bubble.as_ref().filter(|_| self.is_listed)?.as_ref()
    }
}

impl Reader for ExportReader {
    fn read(&mut self, text: &str, out: &mut Output) -> Result<(), Unreadable> {
        let export: Export = serde_json::from_str(text)?;
        export.describe(out);
        let listed = || export.bubbles.iter().filter(|entry| entry.is_listed);
        let mut bubbles: Vec<_> = listed().filter_map(|entry| Some((Some(&*entry.id), entry.listed()?))).collect();
        // A bubble whose row is missing was not undone.
        let is_complete = export.chat.is_some() && bubbles.len() == listed().count();
        if listed().any(|entry| matches!(entry.bubble, Some(Lenient(None)))) {
            out.skip(Unreadable::Damaged("a message that is not a JSON object"));
        }
        if bubbles.is_empty() {
            let inline = export.chat.iter().flat_map(|chat| chat.conversation.items());
            bubbles.extend(inline.map(|bubble| (bubble.bubble_id.text(), bubble)));
        }
        let subagents = export.read_bubbles(&bubbles, out);
        if is_complete && !bubbles.is_empty() {
            out.undo(Undo::Absent);
        }
        // An early subagent does not name its parent, but is named after the call that started it.
        for call in subagents {
            out.enter(&SessionRef::new(format!("task-{call}")));
            out.fact(Fact::Parent(SessionRef::new(&export.id)));
        }
        Ok(())
    }
}

impl Export {
    fn describe(&self, out: &mut Output) {
        let Summary { name, created_at, last_updated_at, workspace_identifier: workspace, subagent_info, .. } =
            &self.summary;
        out.enter(&SessionRef::new(&self.id));
        out.active_at(created_at.0);
        out.active_at(last_updated_at.0);
        out.title(TitleRank::Chosen, name.owned());
        let parent = subagent_info.as_ref().and_then(|info| info.parent_composer_id.text()).map(SessionRef::new);
        let uri = workspace.as_ref().and_then(|workspace| workspace.uri.as_ref());
        let workspace_id = self.workspace_id.text().or_else(|| workspace.as_ref()?.id.text());
        out.facts([
            uri.and_then(|uri| uri.fs_path.text().or(uri.path.text())).map(path_in_uri).map(Fact::Cwd),
            parent.clone().or(workspace_id.map(workspace_session)).map(Fact::CwdOf),
            parent.map(Fact::Parent),
        ]);
    }

    /// Returns the ids of the calls that start a subagent.
    fn read_bubbles(&self, bubbles: &[(Option<&str>, &Bubble)], out: &mut Output) -> Vec<String> {
        let chosen = self.summary.model_config.as_ref().and_then(|config| config.model_name.text());
        let (mut model, mut subagents) = (chosen, Vec::new());
        if self.chat.is_some() {
            out.facts([bubbles.iter().find_map(|(_, bubble)| bubble.workspace()).map(Fact::LikelyCwd)]);
        }
        for &(id, bubble) in bubbles {
            let key =
                id.map_or_else(|| Key::content(&["bubble", bubble.text.or_empty()]), |id| Key::local(&["bubble", id]));
            let item = Item::new(key, bubble.created_at.0);
            if bubble.is_prompt() {
                model = bubble.model().or(chosen);
                item.emit_message(Role::User, bubble.text.or_empty(), out);
                continue;
            }
            model = bubble.model().or(model);
            // `default` means that Cursor chose a model, and does not say which.
            let item = item.with_model(model.filter(|model| *model != "default").map(str::to_owned));
            item.emit_message(Role::Thinking, bubble.thinking(), out);
            item.emit_message(Role::Assistant, bubble.text.or_empty(), out);
            if let Some(call) = bubble.call(&item) {
                subagents.extend(call.call_id.clone().filter(|_| call.kind == CallKind::Agent));
                out.call(call);
            }
            // The counts are on a turn's last bubble, and cover only its last request.
            if let Some(tokens) = bubble.tokens() {
                out.usage(Usage { partial: true, at: item.at.or(self.summary.created_at.0), ..item.usage(tokens) });
                out.end_turn(Ending::Completed);
            }
        }
        let is_answered = bubbles.last().is_some_and(|(_, last)| !last.is_prompt() && last.text.text().is_some());
        if is_answered && self.summary.status.or_empty() == "completed" {
            out.end_turn(Ending::Completed);
        }
        subagents
    }
}
