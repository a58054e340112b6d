//! Reads the log of requests that are no part of the conversation, such as those of a compaction.
//!
//! A request is a chain of lines: what was sent, its prompt, and what came back. Only the tokens are used.

use serde::{Deserialize, Serialize};

use super::line::Counts;
use crate::agents::common::{Lenient, Recent, Str, Time};
use crate::agents::{Output, Reader, Unreadable};
use crate::model::{Digest, Key, SessionRef, Usage};

#[derive(Serialize, Deserialize)]
pub(super) struct SideRequests {
    session: SessionRef,
    /// The uuid of the latest line and the model of each unanswered request.
    open: Recent<(Digest, String)>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Line<'a> {
    #[serde(borrow)]
    uuid: Lenient<Str<'a>>,
    parent_uuid: Lenient<Str<'a>>,
    timestamp: Time,
    attachment: Lenient<Attachment<'a>>,
}

#[derive(Deserialize)]
struct Attachment<'a> {
    #[serde(borrow)]
    sent: Lenient<Sent<'a>>,
    came: Lenient<Came<'a>>,
}

#[derive(Deserialize)]
struct Sent<'a> {
    #[serde(borrow)]
    model: Lenient<Str<'a>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Came<'a> {
    #[serde(borrow)]
    usage: Lenient<Counts<'a>>,
    is_aborted: Lenient<bool>,
}

impl SideRequests {
    pub fn new(session: &str) -> Self {
        Self { session: SessionRef::new(session), open: Recent::default() }
    }
}

impl Reader for SideRequests {
    fn session(&self) -> Option<SessionRef> {
        Some(self.session.clone())
    }

    fn read(&mut self, text: &str, out: &mut Output) -> Result<(), Unreadable> {
        let Line { uuid, parent_uuid, timestamp, attachment } = serde_json::from_str(text)?;
        let (sent, came) = attachment.0.map_or((None, None), |attachment| (attachment.sent.0, attachment.came.0));
        let parent = Digest::of(parent_uuid.or_empty());
        let model = match sent {
            Some(sent) => sent.model.owned(),
            None => self.open.take(|(latest, _)| *latest == parent).map(|(_, model)| model),
        };
        match (came, model) {
            (Some(Came { usage: Lenient(Some(counts)), is_aborted }), model) => {
                let key = Key::global(&["side request", uuid.or_empty(), &timestamp.key_part()]);
                let usage = Usage::new(key, timestamp.0, model, counts.tokens());
                out.usage(Usage { tier: counts.tier(), partial: is_aborted.is_true(), ..usage });
            }
            (None, Some(model)) => self.open.push((Digest::of(uuid.or_empty()), model)),
            _ => {}
        }
        Ok(())
    }
}
