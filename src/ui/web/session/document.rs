//! What the parts of one session's document share, whether it is served or exported.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use anyhow::Result;

use crate::app::{Finding, Overview, PatternScore, Session, Transcript, View, Waste, Weight};
use crate::model::Digest;
use crate::ui::web::links::{Links, with_query};
use crate::ui::web::params::{Part, SessionParams};
use crate::ui::web::text::Highlighter;

/// How much code a served page highlights. A call's own code is highlighted when it is opened.
const HIGHLIGHTED_BYTES: usize = 48 << 10;

/// A longer session takes seconds to sum up. That waits for a click, and leaves out its waste.
pub(super) const MAX_SCORED_STEPS: u64 = 25_000;

#[derive(Clone, Copy)]
pub(in crate::ui::web) enum Medium<'a> {
    Served {
        links: &'a Links,
        reveal: bool,
    },
    /// One file that has everything, or if it is brief only the conversation and a line for each call.
    File {
        is_brief: bool,
    },
}

/// What takes a read of the whole session.
pub(in crate::ui::web) struct Totals {
    pub overview: Overview,
    pub waste: Option<Waste>,
}

pub(in crate::ui::web) struct Document<'a, 'v> {
    pub(super) view: &'a View,
    pub(super) transcript: &'a Transcript<'v>,
    pub(super) medium: Medium<'a>,
    pub(super) totals: Option<&'a Totals>,
    pub session: Session,
    /// The step that the address names, and the positions that are on this page.
    pub focus: Option<u64>,
    pub page: RangeInclusive<u64>,
    pub(super) is_running: bool,
    /// The script has the finished calls before this position, so they are only named.
    pub(super) changed_from: u64,
    /// Keeps the ids of a subagent's elements apart from its parent's.
    pub(super) prefix: String,
    /// How many sessions it is shown within.
    pub(super) depth: usize,
    /// By their first step.
    pub(super) findings: HashMap<u64, Vec<(&'a PatternScore, &'a Finding)>>,
    pub(super) highlighter: Highlighter,
}

impl Totals {
    pub fn of(view: &View, transcript: &Transcript) -> Result<Self> {
        // A session can be read even if its prices cannot, which `overview` warns of.
        let waste = (transcript.last_position <= MAX_SCORED_STEPS).then(|| view.waste(&transcript.session().id).ok());
        Ok(Self { overview: transcript.overview()?, waste: waste.flatten() })
    }

    pub(super) fn findings(&self) -> impl Iterator<Item = (u64, &PatternScore, &Finding)> {
        let patterns =
            self.waste.iter().flat_map(|waste| &waste.score.patterns).filter(|it| it.weight != Weight::Advice);
        patterns
            .flat_map(|pattern| pattern.findings.iter().filter_map(move |it| Some((*it.steps.first()?, pattern, it))))
    }
}

impl<'a, 'v> Document<'a, 'v> {
    pub fn new(
        view: &'a View,
        transcript: &'a Transcript<'v>,
        medium: Medium<'a>,
        totals: Option<&'a Totals>,
        is_embedded: bool,
    ) -> Self {
        let (session, mut findings) = (transcript.session(), HashMap::<_, Vec<_>>::new());
        for (position, pattern, finding) in totals.into_iter().flat_map(Totals::findings) {
            findings.entry(position).or_default().push((pattern, finding));
        }
        let prefix = if is_embedded { format!("{:08x}-", Digest::of(&session.id).0 as u32) } else { String::new() };
        let budget = if matches!(medium, Medium::File { .. }) { usize::MAX } else { HIGHLIGHTED_BYTES };
        let highlighter = Highlighter::new(budget);
        Self {
            view,
            transcript,
            medium,
            totals,
            session,
            focus: None,
            is_running: false,
            changed_from: 0,
            page: 0..=u64::MAX,
            prefix,
            depth: 0,
            findings,
            highlighter,
        }
    }

    /// An element's id. That of a step is its position alone.
    pub(super) fn id(&self, kind: &str, position: u64) -> String {
        format!("{}{kind}{position}", self.prefix)
    }

    /// A link to a step, on this page or another.
    pub(super) fn link_to(&self, position: u64) -> String {
        let elsewhere = SessionParams { at: Some(position), ..SessionParams::default() };
        let page = self.address(&self.session, "", elsewhere).filter(|_| !self.page.contains(&position));
        format!("{}#{}", page.unwrap_or_default(), self.id("", position))
    }

    /// The address of a step's own page, or of a part of it. A file has none.
    pub(super) fn step_address(&self, position: u64, part: Option<Part>) -> Option<String> {
        self.address(&self.session, &format!("/steps/{position}"), SessionParams { part, ..SessionParams::default() })
    }

    pub(super) fn address(&self, session: &Session, below: &str, params: SessionParams) -> Option<String> {
        let Medium::Served { links, reveal } = self.medium else { return None };
        Some(with_query(links.session(&session.id) + below, &SessionParams { reveal, ..params }))
    }
}
