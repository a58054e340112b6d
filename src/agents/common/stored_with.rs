//! The reader of an attachment.

use serde::{Deserialize, Serialize};

use crate::agents::{Output, Reader, Unreadable};
use crate::model::SessionRef;

/// Names the session with which a file is stored, and yields nothing.
#[derive(Serialize, Deserialize)]
pub(crate) struct StoredWith(pub SessionRef);

impl Reader for StoredWith {
    fn session(&self) -> Option<SessionRef> {
        Some(self.0.clone())
    }

    fn read(&mut self, _: &str, _: &mut Output) -> Result<(), Unreadable> {
        Ok(())
    }
}
