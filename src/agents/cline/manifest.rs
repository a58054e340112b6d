//! Reads a session's manifest in the CLI's session store.

use serde::{Deserialize, Serialize};

use crate::agents::common::{Lenient, Str, Time};
use crate::agents::{Output, Reader, Unreadable};
use crate::model::{Fact, SessionRef, TitleRank};

#[derive(Serialize, Deserialize)]
pub(super) struct ManifestReader(pub SessionRef);

#[derive(Deserialize)]
struct Manifest<'a> {
    #[serde(borrow)]
    cwd: Lenient<Str<'a>>,
    started_at: Time,
    metadata: Lenient<Metadata<'a>>,
}

#[derive(Deserialize)]
struct Metadata<'a> {
    #[serde(borrow)]
    title: Lenient<Str<'a>>,
    fork: Lenient<Fork<'a>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Fork<'a> {
    #[serde(borrow)]
    forked_from_session_id: Lenient<Str<'a>>,
    forked_at: Time,
}

impl Reader for ManifestReader {
    fn session(&self) -> Option<SessionRef> {
        Some(self.0.clone())
    }

    fn read(&mut self, text: &str, out: &mut Output) -> Result<(), Unreadable> {
        let manifest: Manifest = serde_json::from_str(text)?;
        out.active_at(manifest.started_at.0);
        if let Some(fork) = manifest.metadata.as_ref().and_then(|metadata| metadata.fork.as_ref()) {
            let from = fork.forked_from_session_id.text().map(SessionRef::new);
            out.fact(Fact::Forked { from, at: fork.forked_at.0 });
        }
        out.facts([manifest.cwd.owned().map(Fact::Cwd)]);
        out.title(TitleRank::Chosen, manifest.metadata.as_ref().and_then(|metadata| metadata.title.owned()));
        Ok(())
    }
}
