//! What each interface can ask of wakelog.

pub(crate) mod settings;
pub(crate) mod tasks;
