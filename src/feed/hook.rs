//! Consumers that the daemon runs.

use jiff::Timestamp;

use super::reader::{RETRY, is_final, warn_of_retry};
use super::{Program, Reader, lock};
use crate::store::{Consumer, Selection, Store};
use crate::wake::{Attendant, Bell};

pub(crate) struct Hook {
    pub name: String,
    pub selection: Selection,
    pub program: Program,
}

/// One for each hook, after one that keeps the archive's list of them true to the settings.
pub(crate) fn attendants(hooks: Vec<Hook>) -> Vec<Box<dyn Attendant>> {
    let roster = Roster(hooks.iter().map(|hook| hook.name.clone()).collect());
    let hooks = hooks.into_iter().map(|hook| Box::new(hook) as _);
    std::iter::once(Box::new(roster) as _).chain(hooks).collect()
}

/// The names of the hooks in the settings.
struct Roster(Vec<String>);

impl Attendant for Roster {
    fn name(&self) -> String {
        "the hooks".to_owned()
    }

    fn prepare(&mut self, store: &Store) -> anyhow::Result<()> {
        let known = store.consumers()?;
        // A hook that comes back one day is new, and is spared all that it missed.
        for gone in known.iter().filter(|it| it.is_hook && !self.0.contains(&it.name)) {
            store.write_patiently(|writer| writer.remove_consumer(&gone.name))?;
            tracing::info!("hook {} has left the settings, so its cursor is dropped", gone.name);
        }
        for name in self.0.iter().filter(|&name| known.iter().all(|it| it.name != *name)) {
            // The cursor passes over what is stored, and the time over history yet to be imported.
            let (since, at_head) = (Some(Timestamp::now()), Consumer::new(name, store.last_seq()?));
            let added = Consumer { is_hook: true, since, ..at_head };
            store.write_patiently(|writer| writer.save_consumer(&added))?;
        }
        Ok(())
    }

    fn run(self: Box<Self>, _store: Store, _bell: Bell) -> anyhow::Result<()> {
        Ok(())
    }
}

impl Attendant for Hook {
    fn name(&self) -> String {
        format!("hook {}", self.name)
    }

    fn run(mut self: Box<Self>, store: Store, mut bell: Bell) -> anyhow::Result<()> {
        let mut retry = RETRY;
        loop {
            // Someone may be running this consumer by hand.
            let Err(error) = self.follow(&store, &mut bell) else { return Ok(()) };
            if is_final(&error) {
                return Err(error);
            }
            warn_of_retry(&self.name, &error, retry);
            if !retry.wait(&store, &mut bell)? {
                return Ok(());
            }
        }
    }
}

impl Hook {
    fn follow(&mut self, store: &Store, bell: &mut Bell) -> anyhow::Result<()> {
        let _lock = lock(store, &self.name)?;
        Reader::named(store, &self.name, self.selection.clone(), store.last_seq()?)?.follow(&mut self.program, bell)
    }
}
