//! The screens other than a session.

pub(super) mod files;
mod filters;
pub(super) mod home;
mod matches;
pub(super) mod status;
pub(super) mod usage;
pub(super) mod waste;
