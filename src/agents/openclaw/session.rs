//! Reads the export of a session, and the index of the older logs.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::agents::common::{Lenient, Time, for_each_line};
use crate::agents::pi::SessionReader;
use crate::agents::{Output, Reader, Unreadable};
use crate::model::{Fact, SessionRef, TitleRank};

#[derive(Deserialize)]
struct Export<'a> {
    #[serde(borrow)]
    messages: Vec<Event<'a>>,
    nodes: Lenient<Vec<Lenient<Node>>>,
    session: Window,
}

#[derive(Deserialize)]
struct Event<'a> {
    #[serde(borrow)]
    event_json: Option<&'a RawValue>,
    event_zstd: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Window {
    session_id: String,
    parent_id: Lenient<String>,
    display_name: Lenient<String>,
    created_at: Time,
}

#[derive(Deserialize)]
struct Node {
    label: Lenient<String>,
    display_name: Lenient<String>,
    fork_source_session_id: Lenient<String>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct ExportReader;

impl Reader for ExportReader {
    fn read(&mut self, text: &str, out: &mut Output) -> Result<(), Unreadable> {
        let Export { messages, nodes, session } = serde_json::from_str(text)?;
        let mut entries = SessionReader::of_openclaw_session(SessionRef::new(&session.session_id), out);
        for event in messages {
            match event.event_json.or(event.event_zstd).map(RawValue::get).filter(|json| json.starts_with('{')) {
                Some(json) => for_each_line(json, out, |line, out| entries.read(line, out)),
                None => out.skip(Unreadable::Damaged("an event that is not a JSON object")),
            }
        }
        let node = nodes.items().next();
        let source = node.and_then(|node| node.fork_source_session_id.text()).map(SessionRef::new);
        out.facts([
            session.parent_id.text().map(SessionRef::new).map(Fact::Parent),
            source.map(|source| Fact::Forked { from: Some(source), at: session.created_at.0 }),
        ]);
        let title = node.and_then(|node| node.label.owned().or(node.display_name.owned()));
        out.title(TitleRank::Chosen, title.or(session.display_name.owned()));
        Ok(())
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct IndexReader;

impl Reader for IndexReader {
    fn read(&mut self, text: &str, out: &mut Output) -> Result<(), Unreadable> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Entry {
            session_id: Lenient<String>,
            label: Lenient<String>,
            display_name: Lenient<String>,
            spawned_by: Lenient<String>,
        }

        let by_key: BTreeMap<String, Lenient<Entry>> = serde_json::from_str(text)?;
        let session_of = |entry: &Entry| entry.session_id.text().map(SessionRef::new);
        for (entry, session) in by_key.values().filter_map(|entry| entry.as_ref().zip(session_of(entry.as_ref()?))) {
            out.enter(&session);
            out.title(TitleRank::Generated, entry.label.owned().or(entry.display_name.owned()));
            let parent = entry.spawned_by.text().and_then(|key| session_of(by_key.get(key)?.as_ref()?));
            out.facts([parent.map(Fact::Parent)]);
        }
        Ok(())
    }
}
