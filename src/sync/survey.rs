//! Compares a whole root with its stored file states, using only `stat`.

use std::collections::{HashMap, HashSet};
use std::io;
use std::path::PathBuf;

use super::input::{provisional, stamp_of};
use super::roots::{AgentRoot, Transcript};
use crate::model::Digest;
use crate::store::{self, Store};
use crate::sys::stall;
use crate::watch::{self, Exclusions, Found, is_absence};

#[derive(Default)]
pub(crate) struct Survey {
    /// How many of the files in the root are accepted by its agent.
    pub files: usize,
    /// The files that are new or have changed, with their sizes.
    pub changed: Vec<(Transcript, u64)>,
    /// The containers that have not changed, but whose last listing was provisional.
    pub provisional: Vec<Transcript>,
    /// Paths that are recorded as on disk and no longer exist.
    pub gone: Vec<PathBuf>,
    pub unreadable: Vec<(PathBuf, io::Error)>,
    /// The root does not respond, so the other fields are empty.
    pub is_unresponsive: bool,
}

impl Survey {
    pub fn unresponsive() -> Self {
        Self { is_unresponsive: true, ..Self::default() }
    }
}

pub(crate) fn survey(store: &Store, root: &AgentRoot, exclusions: &Exclusions) -> store::Result<Survey> {
    let stamps = store.stamps_under(root.agent.name(), root.top())?;
    let (copy, exclusions) = (root.clone(), exclusions.clone());
    let survey = (!root.is_unresolved).then(|| stall::call(&root.path, move || walk(&copy, &exclusions, stamps)));
    Ok(survey.flatten().unwrap_or_else(Survey::unresponsive))
}

fn walk(root: &AgentRoot, exclusions: &Exclusions, mut unseen: HashMap<PathBuf, Option<Digest>>) -> Survey {
    let (mut survey, mut folders) = (Survey::default(), HashSet::new());
    let mut visit = |found: Found| match found {
        Found::File(path, metadata) => {
            let Some(transcript) = root.transcript(&path) else { return };
            let own = transcript.file.path.clone();
            let metadata = match transcript.is_folder() {
                true => folders.insert(own.clone()).then(|| own.metadata().ok()).flatten(),
                false => (own == path).then_some(metadata),
            };
            let Some(metadata) = metadata else { return };
            stall::progress();
            survey.files += 1;
            let stamp = stamp_of(&transcript, &metadata);
            match unseen.remove(&own).flatten() {
                Some(stored) if stored == stamp => {}
                Some(stored) if stored == provisional(stamp) => survey.provisional.push(transcript),
                _ => survey.changed.push((transcript, metadata.len())),
            }
        }
        Found::Unreadable(path, error) => {
            unseen.remove(&path);
            survey.unreadable.push((path, error));
        }
    };
    root.to_watch().for_each(|folder| watch::scan(&folder, exclusions, &mut visit));
    // A file that is merely excluded, or in a folder that cannot be listed, is not gone.
    survey.gone = unseen
        .into_keys()
        .inspect(|_| stall::progress())
        .filter(|path| path.metadata().map_or_else(|error| is_absence(&error), |found| !found.is_file()))
        .collect();
    survey
}
