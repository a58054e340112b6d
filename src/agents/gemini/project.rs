//! Finds a chat's working directory. The chat's header holds only a hash of it.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::agents::common::{Lenient, components, hex};
use crate::agents::{Output, Reader, Unreadable};
use crate::model::{Fact, SessionRef};

/// Reads `.project_root`, which holds the directory of all the chats in its folder.
#[derive(Serialize, Deserialize)]
pub(super) struct RootReader {
    pub folder: String,
}

impl RootReader {
    pub fn of(file: &Path) -> Option<Self> {
        let [.., folder, ".project_root"] = components(file)[..] else { return None };
        Some(Self { folder: folder.to_owned() })
    }
}

impl Reader for RootReader {
    fn read(&mut self, text: &str, out: &mut Output) -> Result<(), Unreadable> {
        let cwd = text.trim().lines().next().ok_or(Unreadable::Damaged("no directory"))?;
        report_cwd(&self.folder, cwd, out);
        Ok(())
    }
}

/// Reads `projects.json`, which names the folder of each directory.
#[derive(Serialize, Deserialize)]
pub(super) struct ListReader;

impl Reader for ListReader {
    fn read(&mut self, text: &str, out: &mut Output) -> Result<(), Unreadable> {
        #[derive(Deserialize)]
        struct List {
            projects: Lenient<BTreeMap<String, Lenient<String>>>,
        }

        for (cwd, folder) in serde_json::from_str::<List>(text)?.projects.iter().flatten() {
            folder.text().into_iter().for_each(|folder| report_cwd(folder, cwd, out));
        }
        Ok(())
    }
}

fn report_cwd(folder: &str, cwd: &str, out: &mut Output) {
    // Older chats of the same project are in a folder named by its hash.
    for folder in [folder, &hash(cwd)] {
        out.enter(&SessionRef::of_folder(folder));
        out.fact(Fact::Cwd(cwd.to_owned()));
    }
}

/// The first workspace folder that the context of a chat names.
pub(super) fn cwd_in_context(context: &str) -> Option<&str> {
    let (_, list) = context.strip_prefix("<session_context>")?.split_once("Directories:**\n")?;
    list.lines().next()?.trim().strip_prefix("- ")
}

/// Older versions name a project's folder by its hash, newer ones after the project.
pub(super) fn is_hash(folder: &str) -> bool {
    folder.len() == 64 && folder.bytes().all(|byte| byte.is_ascii_hexdigit())
}

pub(super) fn hash(folder: &str) -> String {
    hex(&Sha256::digest(folder))
}
