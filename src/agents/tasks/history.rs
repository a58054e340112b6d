//! Reads the files that describe tasks. Their token totals repeat those of the messages.

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::entry::{cwd_in, model_in};
use crate::agents::common::{Lenient, Prose, Str};
use crate::agents::{Output, Reader, Unreadable};
use crate::model::{Fact, SessionRef};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Description<'a> {
    #[serde(borrow)]
    id: Lenient<Str<'a>>,
    cwd_on_task_initialization: Lenient<Str<'a>>,
    workspace: Lenient<Str<'a>>,
    parent_task_id: Lenient<Str<'a>>,
}

impl Description<'_> {
    fn report_facts(&self, out: &mut Output) {
        let cwd = self.cwd_on_task_initialization.owned().or(self.workspace.owned());
        let parent = self.parent_task_id.text().map(|id| Fact::Parent(SessionRef::new(id)));
        out.facts([cwd.map(Fact::Cwd), parent]);
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct IndexReader;

impl Reader for IndexReader {
    fn read(&mut self, text: &str, out: &mut Output) -> Result<(), Unreadable> {
        let tasks: Vec<Lenient<Description>> = serde_json::from_str(text)?;
        for task in tasks.into_iter().filter_map(|task| task.0) {
            if let Some(id) = task.id.text() {
                out.enter(&SessionRef::new(id));
                task.report_facts(out);
            }
        }
        Ok(())
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct ItemReader(pub SessionRef);

impl Reader for ItemReader {
    fn session(&self) -> Option<SessionRef> {
        Some(self.0.clone())
    }

    fn read(&mut self, text: &str, out: &mut Output) -> Result<(), Unreadable> {
        serde_json::from_str::<Description>(text)?.report_facts(out);
        Ok(())
    }
}

/// Reads `api_conversation_history.json` for the directory and the model, which Kilo records nowhere else.
#[derive(Serialize, Deserialize)]
pub(super) struct RequestsReader(pub SessionRef);

impl Reader for RequestsReader {
    fn session(&self) -> Option<SessionRef> {
        Some(self.0.clone())
    }

    fn read(&mut self, text: &str, out: &mut Output) -> Result<(), Unreadable> {
        #[derive(Deserialize)]
        struct Message<'a> {
            #[serde(borrow)]
            content: Prose<'a>,
        }

        let messages = serde_json::from_str::<Vec<Lenient<Message>>>(text)?;
        let texts: Vec<_> = messages.into_iter().filter_map(|message| Some(message.0?.content.into_text())).collect();
        let mut models = texts.iter().filter_map(|text| model_in(text));
        // Nothing ties a request here to its tokens, so a task that changed its model names none.
        let model = models.next().filter(|first| models.all(|model| model == *first));
        let cwd = texts.iter().find_map(|text| cwd_in(text));
        out.facts([cwd.map(str::to_owned).map(Fact::Cwd), model.map(str::to_owned).map(Fact::Model)]);
        Ok(())
    }
}

/// Only checks that a document is complete, so that a half-written one never replaces the stored version.
#[derive(Serialize, Deserialize)]
pub(super) struct StoreOnlyReader(pub SessionRef);

impl Reader for StoreOnlyReader {
    fn session(&self) -> Option<SessionRef> {
        Some(self.0.clone())
    }

    fn read(&mut self, text: &str, _: &mut Output) -> Result<(), Unreadable> {
        serde_json::from_str::<IgnoredAny>(text)?;
        Ok(())
    }
}
