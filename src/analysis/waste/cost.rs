//! Puts a cost on each finding.
//!
//! A call costs the output of the response that made it, and the input of the response that read its result:
//! without the call, neither would have been paid. Calls that were issued together share that. No token is counted
//! twice, so costs can be added up.

use std::collections::HashMap;
use std::iter::Sum;

use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use super::patterns::{CACHE_REBUILD, Weight, rebuild_remedy};
use super::score::{Evidence, PatternScore};
use super::{Rules, Score, score};
use crate::model::text::duration;
use crate::query::usage::{Ledger, PricedResponse, Rebuild, RebuildCause, serialize_cost};
use crate::store::{Result, Session, StepTimes, Store};

/// Some agents log a response's tokens just after the results of its calls.
const LOGGING_DELAY: SignedDuration = SignedDuration::from_millis(100);

/// Either part is `None` if the agent records no tokens, or the model has no price.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub(crate) struct Cost {
    pub tokens: Option<u64>,
    #[serde(serialize_with = "serialize_cost")]
    pub cost_usd: Option<f64>,
}

impl Cost {
    /// Orders by dollars and then by tokens, the most costly first.
    pub fn rank(&self, other: &Self) -> std::cmp::Ordering {
        let dollars = |cost: &Self| cost.cost_usd.unwrap_or_default();
        dollars(other).total_cmp(&dollars(self)).then(other.tokens.cmp(&self.tokens))
    }

    /// Zero where this cost is known, and unknown elsewhere.
    pub(super) fn zeroed(self) -> Self {
        self.less(self)
    }

    fn less(self, other: Self) -> Self {
        Self {
            tokens: self.tokens.map(|it| it.saturating_sub(other.tokens.unwrap_or_default())),
            cost_usd: self.cost_usd.map(|it| (it - other.cost_usd.unwrap_or_default()).max(0.0)),
        }
    }

    fn shared_by(self, count: u32) -> Self {
        Self {
            tokens: self.tokens.map(|it| it / u64::from(count)),
            cost_usd: self.cost_usd.map(|it| it / f64::from(count)),
        }
    }

    fn of_response(response: &PricedResponse) -> Self {
        Self { tokens: Some(response.totals.total_tokens), cost_usd: response.totals.cost_usd }
    }

    fn of_input(response: &PricedResponse) -> Self {
        Self { tokens: response.context_tokens, cost_usd: response.context_usd }
    }

    fn of_rebuild(rebuild: Rebuild) -> Self {
        Self { tokens: Some(rebuild.tokens), cost_usd: rebuild.cost_usd }
    }
}

impl Sum for Cost {
    fn sum<I: Iterator<Item = Self>>(costs: I) -> Self {
        costs.fold(Self::default(), |sum, cost| Self {
            tokens: sum.tokens.into_iter().chain(cost.tokens).reduce(u64::saturating_add),
            cost_usd: sum.cost_usd.into_iter().chain(cost.cost_usd).reduce(|sum, more| sum + more),
        })
    }
}

pub(crate) struct PricedScore {
    pub score: Score,
    /// The time and cost of each of the session's responses, wasted or not.
    responses: Vec<(Option<Timestamp>, Cost)>,
}

impl PricedScore {
    pub fn of(store: &Store, ledger: &mut Ledger, session: &Session, rules: &Rules) -> Result<Self> {
        let (mut score, steps) = (score(store, session.row, rules)?, store.own_step_times(session.row)?);
        let mut responses = ledger.responses(session.row, &session.agent)?;
        let spent = responses.iter().map(|it| (it.response.at, Cost::of_response(it))).collect();
        responses.retain(|it| it.context_tokens.is_some() && it.response.at.is_some());

        let calls = call_costs(&steps, &responses);
        for finding in score.patterns.iter_mut().flat_map(|pattern| &mut pattern.findings) {
            finding.cost = finding.steps.iter().filter_map(|position| calls.get(position).copied()).sum();
            let first = steps.binary_search_by_key(&finding.steps.first(), |step| Some(&step.position));
            finding.at = first.ok().and_then(|first| steps[first].at).or(session.updated_at);
        }
        let rule = rules.0.iter().find(|rule| rule.name == CACHE_REBUILD);
        score.patterns.extend(rule.map(|rule| rebuilds(PatternScore::new(rule), &steps, &responses)));
        score.patterns.retain(|pattern| !pattern.findings.is_empty());
        score.patterns.iter_mut().for_each(|pattern| pattern.cost = pattern.findings.iter().map(|it| it.cost).sum());
        score.patterns.sort_by_key(|pattern| std::cmp::Reverse(pattern.weight));
        Ok(Self { score, responses: spent })
    }

    /// Keeps only what a ranking of whole local days needs.
    pub(super) fn by_day(mut self) -> Self {
        let zone = jiff::tz::TimeZone::system();
        let day = |at: &Option<Timestamp>| at.map(|at| zone.to_datetime(at).date());
        let days = self.responses.chunk_by(|(one, _), (next, _)| day(one) == day(next));
        let responses = days.map(|day| (day[0].0, day.iter().map(|(_, cost)| *cost).sum())).collect();
        self.score.patterns.retain(|pattern| pattern.weight != Weight::Advice);
        let mut score = Score::default();
        (score.waste_rate, score.patterns) = (self.score.waste_rate, self.score.patterns);
        Self { score, responses }
    }

    /// The patterns that are waste, and not only advice.
    pub fn waste(&self) -> impl Iterator<Item = &PatternScore> {
        self.score.patterns.iter().filter(|pattern| pattern.weight != Weight::Advice)
    }

    pub fn wasted(&self) -> Cost {
        self.waste().map(|pattern| pattern.cost).chain([self.spent(|_| true).zeroed()]).sum()
    }

    /// What the session cost at the times that `is_wanted` accepts.
    pub fn spent(&self, is_wanted: impl Fn(Option<Timestamp>) -> bool) -> Cost {
        self.responses.iter().filter(|(at, _)| is_wanted(*at)).map(|(_, cost)| *cost).sum()
    }
}

fn call_costs(steps: &[StepTimes], responses: &[PricedResponse]) -> HashMap<u64, Cost> {
    let calls = steps.iter().filter(|step| step.is_call);
    let issued: Vec<_> = calls.filter_map(|call| Some((call.position, issuer(call, responses)?))).collect();
    let mut counts = vec![0; responses.len()];
    issued.iter().for_each(|&(_, response)| counts[response] += 1);
    let round_trip = |response: usize| {
        let output = Cost::of_response(&responses[response]).less(Cost::of_input(&responses[response]));
        let input =
            |next: &PricedResponse| Cost::of_input(next).less(next.rebuild.map(Cost::of_rebuild).unwrap_or_default());
        responses.get(response + 1).map(input).into_iter().chain([output]).sum::<Cost>().shared_by(counts[response])
    };
    issued.iter().map(|&(position, response)| (position, round_trip(response))).collect()
}

/// The index of the response that made a call. An agent logs it either before the call or before its result.
fn issuer(call: &StepTimes, responses: &[PricedResponse]) -> Option<usize> {
    let at = call.at?;
    let next = responses.partition_point(|it| it.response.at < Some(at));
    let latest = call.answered_at.unwrap_or(at).checked_add(LOGGING_DELAY).ok();
    if responses.get(next).is_some_and(|it| it.response.at <= latest) { Some(next) } else { next.checked_sub(1) }
}

fn rebuilds(mut pattern: PatternScore, steps: &[StepTimes], responses: &[PricedResponse]) -> PatternScore {
    for (at, rebuild) in responses.iter().filter_map(|it| Some((it.response.at, it.rebuild?))) {
        let cause = match (rebuild.cause, rebuild.pause_seconds) {
            (RebuildCause::Pause, Some(pause)) => {
                format!(" after a pause of {}", duration(SignedDuration::from_secs(pause)))
            }
            (RebuildCause::ModelChange, _) => " after a change of model".to_owned(),
            _ => ", for no known reason".to_owned(),
        };
        let step = steps.get(steps.partition_point(|step| step.at < at)).or(steps.last());
        let steps = Vec::from_iter(step.map(|step| step.position));
        pattern.steps.extend(&steps);
        let evidence = format!("the context was paid for again{cause}");
        pattern.findings.push(Evidence {
            evidence,
            steps,
            cost: Cost::of_rebuild(rebuild),
            at,
            rebuild: Some((rebuild.cause, rebuild.tokens)),
        });
    }
    let (advice, instruction) = rebuild_remedy(&Vec::from_iter(pattern.findings.iter().filter_map(|it| it.rebuild)));
    PatternScore { advice: advice.to_owned(), instruction: instruction.to_owned(), ..pattern }
}
