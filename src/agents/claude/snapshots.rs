//! Reads iFlow's variant of the log, in which a reply is several lines that each repeat some of its blocks.

use jiff::SignedDuration;
use serde::{Deserialize, Serialize};

use super::line::Line;
use super::transcript::Transcript;
use crate::agents::common::{AnthropicBlock, Content, Lenient, Recent};
use crate::agents::{Output, Reader, Unreadable};
use crate::model::{Digest, SessionRef};

/// The longest time between two lines of one reply.
const MAX_GAP: SignedDuration = SignedDuration::from_secs(1);

#[derive(Serialize, Deserialize)]
pub(crate) struct Snapshots {
    transcript: Transcript,
    /// The parent and the time of the last line of a reply.
    last: Option<(Digest, jiff::Timestamp)>,
    /// The blocks that this reply has had.
    seen: Recent<Digest>,
}

impl Snapshots {
    pub fn new(session: &str) -> Self {
        Self { transcript: Transcript::main(session), last: None, seen: Recent::default() }
    }

    fn is_new(&mut self, block: &AnthropicBlock) -> bool {
        let digest = Digest::of(block.id.or_empty()).and(block.text.or_empty()).and(block.thinking.or_empty());
        let is_new = self.seen.iter().all(|seen| *seen != digest);
        if is_new {
            self.seen.push(digest);
        }
        is_new
    }
}

impl Reader for Snapshots {
    fn session(&self) -> Option<SessionRef> {
        self.transcript.session()
    }

    fn read(&mut self, text: &str, out: &mut Output) -> Result<(), Unreadable> {
        #[derive(Deserialize)]
        struct Link {
            #[serde(rename = "parentUuid")]
            parent: Lenient<String>,
        }

        let mut line: Line = serde_json::from_str(text)?;
        if let Some(body) = line.message.0.as_mut().filter(|_| line.kind.text() == Some("assistant")) {
            let parent = Digest::of(serde_json::from_str::<Link>(text)?.parent.or_empty());
            let now = line.timestamp.0.map(|at| (parent, at));
            let both = std::mem::replace(&mut self.last, now).zip(now);
            if !both.is_some_and(|(last, now)| last.0 == now.0 && now.1.duration_since(last.1) < MAX_GAP) {
                self.seen = Recent::default();
            }
            if let Content::Blocks(blocks) = &mut body.content {
                blocks.retain(|block| self.is_new(block));
            }
            // iFlow writes zeros where it has no counts.
            body.usage.0.take_if(|counts| counts.tokens().is_empty());
        }
        self.transcript.read_line(text, line, out)
    }
}
