//! The addresses of pages.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;

use super::params::SessionParams;
use crate::model::Digest;

const SEGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'@');

pub(super) struct Links {
    base: String,
    /// The pages about this machine alone do not exist.
    pub is_team: bool,
}

impl Links {
    pub fn new(folder: &str, is_team: bool) -> Self {
        Self { base: format!("/{folder}/"), is_team }
    }

    pub fn to(&self, route: &str) -> String {
        format!("{}{route}", self.base)
    }

    pub fn list(&self, route: &str, params: &impl Serialize) -> String {
        with_query(self.to(route), params)
    }

    pub fn session(&self, id: &str) -> String {
        format!("{}sessions/{}", self.base, utf8_percent_encode(id, SEGMENT))
    }

    /// A step in its place, unfolded, with these words marked.
    pub fn step<'a>(&self, id: &str, position: u64, marks: impl IntoIterator<Item = &'a str>) -> String {
        let mark = marks.into_iter().map(str::to_owned).reduce(|all, next| all + "\n" + &next);
        let params = SessionParams { at: Some(position), mark, ..SessionParams::default() };
        format!("{}#{position}", with_query(self.session(id), &params))
    }

    pub fn file(&self, session: &str, key: Digest) -> String {
        format!("{}files/{}/{:016x}", self.base, utf8_percent_encode(session, SEGMENT), key.0)
    }
}

pub(super) fn with_query(path: String, params: &impl Serialize) -> String {
    match serde_urlencoded::to_string(params) {
        Ok(query) if !query.is_empty() => format!("{path}?{query}"),
        _ => path,
    }
}
