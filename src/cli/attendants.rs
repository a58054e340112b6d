//! What the settings have the daemon run beside syncing.

use super::Context;
use crate::wake::Attendant;

pub(super) fn all(_context: &Context) -> anyhow::Result<Vec<Box<dyn Attendant>>> {
    let attendants: Vec<Box<dyn Attendant>> = Vec::new();

    Ok(attendants)
}
