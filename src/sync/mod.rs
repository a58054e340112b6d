//! Decides what happened to each file, reads what is new, and hands it to the store.
//!
//! Files are read, parsed and compressed on a pool of threads, a slice at a time. The thread that
//! owns the [`Syncer`] plans their work and is the only writer. No agent is named here.

mod apply;
mod batch;
mod compare;
mod container;
mod export_end;
mod former_roots;
mod input;
mod job;
mod maintenance;
mod named_roots;
mod once;
mod outcome;
mod plan;
mod pool;
mod profiles;
mod projects;
mod queue;
mod rechecks;
mod report;
mod repository;
mod roots;
mod shrinkage;
mod slice_reader;
mod survey;
mod syncer;
mod transfer;

pub(crate) use compare::{Comparison, compare_file};
pub use named_roots::{Roots, UnknownAgent};
pub(crate) use once::{Synced, sync_for_transfer, sync_once};
pub(crate) use profiles::Profiles;
pub(crate) use report::Report;
pub(crate) use repository::without_links;
pub(crate) use roots::{AgentRoot, Sources};
pub(crate) use survey::{Survey, survey};
pub(crate) use syncer::Syncer;
pub(crate) use transfer::{Loss, Transfer, Transferred, damaged_pieces, first_damaged};
