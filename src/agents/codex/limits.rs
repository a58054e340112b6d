//! The plan limits that come with each token count, and whether one of them ended the turn.

use jiff::{SignedDuration, Timestamp};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::agents::attention::is_limit;
use crate::agents::common::{Lenient, Str, embedded};
use crate::model::PlanLimit;

/// The `limit_id` of the limits that cover the whole plan.
const MAIN: &str = "codex";

#[derive(Deserialize)]
pub(super) struct RateLimits<'a> {
    #[serde(borrow)]
    limit_id: Lenient<Str<'a>>,
    limit_name: Lenient<Str<'a>>,
    primary: Lenient<Window>,
    secondary: Lenient<Window>,
    rate_limit_reached_type: Option<IgnoredAny>,
}

#[derive(Clone, Copy, Deserialize)]
struct Window {
    used_percent: Lenient<f64>,
    window_minutes: Lenient<u32>,
    /// In seconds since 1970.
    resets_at: Lenient<i64>,
    /// Early versions write this instead.
    resets_in_seconds: Lenient<u32>,
}

#[derive(Deserialize)]
struct Failure {
    message: String,
}

impl RateLimits<'_> {
    pub fn reported_at(&self, at: Timestamp) -> Vec<PlanLimit> {
        let id = self.limit_id.text().filter(|id| *id != MAIN);
        let name = id.map(|id| self.limit_name.text().unwrap_or(id));
        let limit = |window: Window| {
            let delay = window.resets_in_seconds.map(|seconds| SignedDuration::from_secs(seconds.into()));
            let resets_at = window.resets_at.map(Timestamp::from_second).or(delay.map(|delay| at.checked_add(delay)));
            let limit =
                PlanLimit::new((*window.window_minutes)?, (*window.used_percent)?, resets_at.and_then(Result::ok), at)?;
            Some(PlanLimit { name: name.map(str::to_owned), ..limit })
        };
        self.windows().filter_map(limit).collect()
    }

    fn windows(&self) -> impl Iterator<Item = Window> {
        self.primary.0.into_iter().chain(*self.secondary)
    }
}

/// What the current turn has shown of the limits.
#[derive(Default, PartialEq, Serialize, Deserialize)]
pub(super) enum Quota {
    #[default]
    Left,
    /// A limit is used up. Extra credit may still carry the turn on.
    UsedUp,
    /// A limit has ended the turn, and has its message.
    Hit,
}

impl Quota {
    pub fn note(&mut self, limits: &RateLimits) {
        let is_full = limits.windows().any(|window| *window.used_percent >= Some(100.0));
        if *self != Self::Hit {
            *self = if is_full || limits.rate_limit_reached_type.is_some() { Self::UsedUp } else { Self::Left };
        }
    }

    /// The message for a turn that a limit has ended. Versions that log no `error` end it without a reply.
    pub fn hit(&mut self, error: Option<&RawValue>, has_reply: bool) -> Option<String> {
        let message = match error.map(RawValue::get) {
            _ if *self == Self::Hit => None,
            Some(error) if is_limit(error) => embedded(error).or(embedded(error).map(|it: Failure| it.message)),
            None if *self == Self::UsedUp && !has_reply => Some("[usage limit reached]".to_owned()),
            _ => None,
        };
        message.inspect(|_| *self = Self::Hit)
    }
}
