//! Reads what Claude Code hands to a status line. A field of the wrong type is left out, and the rest is used.

use jiff::Timestamp;
use serde::Deserialize;

use super::line::Counts;
use crate::agents::common::{Lenient, Str};
use crate::model::PlanLimit;

const FIVE_HOURS: u32 = 5 * 60;
const SEVEN_DAYS: u32 = 7 * 24 * 60;

/// Claude Code's own account of its session.
#[derive(Default)]
pub(crate) struct ClaudeStatus {
    pub session_id: Option<String>,
    pub model: Option<String>,
    /// What the running process has spent.
    pub cost_usd: Option<f64>,
    pub context_percent: Option<f64>,
    /// Only a subscription has any.
    pub limits: Vec<PlanLimit>,
}

#[derive(Deserialize)]
struct Input<'a> {
    #[serde(borrow)]
    session_id: Lenient<Str<'a>>,
    model: Lenient<Model<'a>>,
    cost: Lenient<Cost>,
    context_window: Lenient<ContextWindow<'a>>,
    rate_limits: Lenient<RateLimits>,
}

#[derive(Deserialize)]
struct Model<'a> {
    #[serde(borrow)]
    id: Lenient<Str<'a>>,
    display_name: Lenient<Str<'a>>,
}

#[derive(Clone, Copy, Deserialize)]
struct Cost {
    total_cost_usd: Lenient<f64>,
}

#[derive(Deserialize)]
struct ContextWindow<'a> {
    used_percentage: Lenient<f64>,
    context_window_size: Lenient<u32>,
    #[serde(borrow)]
    current_usage: Lenient<Counts<'a>>,
}

#[derive(Clone, Copy, Deserialize)]
struct RateLimits {
    five_hour: Lenient<Window>,
    seven_day: Lenient<Window>,
}

#[derive(Clone, Copy, Deserialize)]
struct Window {
    used_percentage: Lenient<f64>,
    /// In seconds since 1970.
    resets_at: Lenient<f64>,
}

impl ClaudeStatus {
    /// Text that is not a JSON object gives an empty status.
    pub fn parse(text: &str, now: Timestamp) -> Self {
        let Ok(Lenient(Some(input))) = serde_json::from_str::<Lenient<Input>>(text) else { return Self::default() };
        let limit = |(minutes, window): (u32, Lenient<Window>)| {
            let window = window.0?;
            let resets_at = window.resets_at.and_then(|seconds| Timestamp::from_second(seconds as i64).ok());
            PlanLimit::new(minutes, window.used_percentage.0?, resets_at, now)
        };
        let windows = input.rate_limits.iter().flat_map(|it| [(FIVE_HOURS, it.five_hour), (SEVEN_DAYS, it.seven_day)]);
        Self {
            session_id: input.session_id.owned(),
            model: input.model.as_ref().and_then(|model| model.display_name.owned().or(model.id.owned())),
            cost_usd: input.cost.and_then(|cost| cost.total_cost_usd.0).filter(|usd| (0.0..1e9).contains(usd)),
            context_percent: input.context_window.as_ref().and_then(ContextWindow::percent),
            limits: windows.filter_map(limit).collect(),
        }
    }
}

impl ContextWindow<'_> {
    fn percent(&self) -> Option<f64> {
        let counted = || {
            Some(
                self.current_usage.as_ref()?.tokens().context() as f64 * 100.0 / f64::from(self.context_window_size.0?),
            )
        };
        self.used_percentage.or_else(counted).filter(|percent| (0.0..1000.0).contains(percent))
    }
}
