//! Removing one secret from the archive, and keeping it out.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde::Serialize;

use super::App;
use super::sync::Progress;
use crate::archive::Secret;
use crate::daemon;
use crate::model::Scrubber;
use crate::store::Occurrences;
use crate::sync::{Sources, sync_once};

/// The rules that [`App::scrub`] would add.
pub(crate) struct ScrubPlan<'a> {
    secret: &'a Secret,
    rules: Scrubber,
}

#[derive(Serialize)]
pub(crate) struct ScrubReport {
    /// How many times the secret occurs, in all stored versions of all files.
    pub occurrences: u64,
    pub session_ids: BTreeSet<String>,
    /// The agents' own files that have the secret. They are never changed.
    pub files: Vec<String>,
    /// How many originals could not be searched or changed.
    pub damaged_originals: u64,
}

impl From<Occurrences> for ScrubReport {
    fn from(Occurrences { count, session_ids, files, damaged }: Occurrences) -> Self {
        let files = files.iter().filter(|path| path.exists()).map(|path| path.to_string_lossy().into_owned());
        Self { occurrences: count, session_ids, files: files.collect(), damaged_originals: damaged }
    }
}

impl App {
    pub fn plan_scrub<'a>(&self, secret: &'a Secret, progress: Progress) -> Result<ScrubPlan<'a>> {
        Ok(ScrubPlan { secret, rules: secret.rules(&self.open()?, progress)? })
    }

    /// Finds what the plan would remove, for a person to confirm.
    pub fn preview_scrub(&self, plan: &ScrubPlan, progress: Progress) -> Result<ScrubReport> {
        Ok(self.open()?.find_secrets(&plan.rules, progress)?.into())
    }

    pub fn scrub(&self, plan: &ScrubPlan, progress: Progress) -> Result<ScrubReport> {
        let store = self.open_for_writing()?;
        store.avoid_temporary_files()?;
        store.add_scrub_rules(plan.rules.rules(), Timestamp::now())?;
        let mut found = store.finish_scrub(progress)?;
        // The archive cannot tell which index files have the secret, nor any file once the secret has been scrubbed.
        let unknown = store.local_files(!plan.rules.rules().is_empty())?;
        found.files.extend(plan.secret.found_in(unknown, store.new_salt()?));
        // Parsing the changed originals again renews the rows that hold only part of the secret, such as a cut title.
        let sources = self.config.sources()?;
        let roots = if self.config.may_sync() { sources.roots } else { Vec::new() };
        sync_once(&store, Sources { roots, ..sources }, |_| {})?;
        let wiped = store.wipe();
        daemon::request_rescan(&self.config.database);
        wiped.context("the secret is overwritten, but its old bytes are not wiped yet; the next sync tries again")?;
        Ok(found.into())
    }
}
