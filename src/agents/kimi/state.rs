//! The files that give a session its title and directory.

use md5::{Digest, Md5};
use serde::{Deserialize, Serialize};

use crate::agents::common::{Lenient, Time, hex};
use crate::agents::{Output, Reader, Unreadable};
use crate::model::{Fact, SessionRef, TitleRank};

/// Reads a `state.json` of either program.
#[derive(Serialize, Deserialize)]
pub(super) struct StateReader(pub SessionRef);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct State {
    title: Lenient<String>,
    #[serde(rename = "custom_title")]
    custom_title: Lenient<String>,
    cwd: Lenient<String>,
    work_dir: Lenient<String>,
    forked_from: Lenient<String>,
    created_at: Time,
}

impl Reader for StateReader {
    fn session(&self) -> Option<SessionRef> {
        Some(self.0.clone())
    }

    fn read(&mut self, text: &str, out: &mut Output) -> Result<(), Unreadable> {
        let state: State = serde_json::from_str(text)?;
        let source = state.forked_from.text().or(migrated_from(&self.0.id)).map(SessionRef::new);
        out.facts([
            state.cwd.owned().or(state.work_dir.owned()).map(Fact::Cwd),
            source.map(|source| Fact::Forked { from: Some(source), at: state.created_at.0 }),
        ]);
        let is_real = |title: &String| title != "New Session" && !title.starts_with("Fork: session_");
        out.title(TitleRank::Generated, state.title.owned().or(state.custom_title.owned()).filter(is_real));
        Ok(())
    }
}

/// The session of the Kimi CLI that Kimi Code copied to make this one.
pub(super) fn migrated_from(session: &str) -> Option<&str> {
    session.strip_prefix("ses_")
}

/// Reads the Kimi CLI's list of working directories.
#[derive(Serialize, Deserialize)]
pub(super) struct FolderList;

impl Reader for FolderList {
    fn read(&mut self, text: &str, out: &mut Output) -> Result<(), Unreadable> {
        #[derive(Deserialize)]
        struct List {
            work_dirs: Lenient<Vec<Lenient<Folder>>>,
        }

        #[derive(Deserialize)]
        struct Folder {
            path: Lenient<String>,
        }

        for path in serde_json::from_str::<List>(text)?.work_dirs.items().filter_map(|folder| folder.path.owned()) {
            out.enter(&SessionRef::of_folder(&hex(&Md5::digest(&path))));
            out.fact(Fact::Cwd(path));
        }
        Ok(())
    }
}
