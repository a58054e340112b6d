//! What `status` warns of in the archive's own file.

use anyhow::Result;
use serde::Serialize;

use crate::model::text::bytes;
use crate::store::Store;
use crate::watch::is_network_mount;

/// More than an import leaves in the WAL between two checkpoints.
const WAL_BACKLOG_BYTES: u64 = 64 << 20;

#[derive(Serialize)]
pub(crate) struct Risk {
    kind: RiskKind,
    pub message: String,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum RiskKind {
    PendingWipe,
    GrowingLog,
    NetworkMount,
    RescuedCopy,
}

pub(super) fn risks(store: &Store) -> Result<Vec<Risk>> {
    let mut risks = Vec::new();
    let mut add = |kind, message| risks.push(Risk { kind, message });
    if store.has_pending_wipe()? {
        let remedy = "close any program that is reading the archive, then run `wakelog sync`";
        add(RiskKind::PendingWipe, format!("forgotten bytes are not wiped yet; {remedy}"));
    }
    // The check fails while another process checkpoints, and on a read-only archive.
    if let Ok(backlog @ WAL_BACKLOG_BYTES..) = store.wal_backlog_bytes() {
        let cause = "another program's open query keeps the -wal file growing";
        add(RiskKind::GrowingLog, format!("{cause}, by {} so far; close that program", bytes(backlog)));
    }
    if is_network_mount(store.path()) {
        let message = "it is on a network or FUSE mount, where failing locks can damage it; move it to a local disk";
        add(RiskKind::NetworkMount, message.to_owned());
    }
    for copy in store.rescued_copies() {
        let remedy = "merge it with `wakelog import`, then delete it";
        add(RiskKind::RescuedCopy, format!("a deleted archive was saved as {}; {remedy}", copy.display()));
    }
    Ok(risks)
}
