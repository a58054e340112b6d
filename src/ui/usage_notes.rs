//! Sentences on what stands out in a usage report, and on what its figures leave out.

use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::app::{AgentLimit, By, Config, CurrentBlock, ModelTokens, RebuildCause, UsageReport};
use crate::model::counted;
use crate::model::text::{dollars, duration, one_line, short_count};

const MODELS_NAMED: usize = 4;

pub(super) const LIMIT_SOURCES: &str =
    "Codex logs its limits, and Claude Code hands those of a subscription to `wakelog statusline`.";

pub(super) fn limit_name(AgentLimit { agent, limit }: &AgentLimit) -> String {
    limit.name.as_ref().map_or_else(|| agent.clone(), |name| format!("{agent} ({name})"))
}

pub(super) fn rebuild_cause(cause: RebuildCause) -> &'static str {
    match cause {
        RebuildCause::Pause => "after a pause",
        RebuildCause::ModelChange => "after a change of model",
        RebuildCause::Unknown => "for no known cause",
    }
}

pub(super) fn burn_rate(block: &CurrentBlock, zone: &TimeZone) -> String {
    let end = zone.to_datetime(block.ends_at).strftime("%H:%M");
    let left = duration(block.ends_at.duration_since(Timestamp::now()));
    let tokens = short_count(block.tokens_per_minute);
    let cost = block.usd_per_hour.zip(block.projected_cost_usd).map_or_else(String::new, |(rate, projected)| {
        format!(", or {} an hour, and will cost {} at that rate", dollars(rate), dollars(projected))
    });
    format!("The current block ends at {end}, in {left}. It burns {tokens} tokens a minute{cost}.")
}

pub(super) fn rebuilds(report: &UsageReport) -> Option<String> {
    let (total, causes) = (&report.total, &report.cache_rebuilds);
    let count = causes.iter().map(|cause| cause.count).reduce(|sum, count| sum + count)?;
    let shares = causes.iter().map(|sum| {
        let cause = rebuild_cause(sum.cause);
        format!("{} {cause}", sum.cost_usd.map_or_else(|| format!("{} tokens", short_count(sum.tokens)), dollars))
    });
    let cost = total.cache_rebuild_usd.zip(total.cost_usd).filter(|(usd, _)| *usd > 0.0);
    let cost = cost.map_or_else(String::new, |(usd, all)| {
        format!(" and {} ({:.0}% of the cost)", dollars(usd), usd / all * 100.0)
    });
    let (rebuilds, tokens) = (counted(count, "cache rebuild"), short_count(total.cache_rebuild_tokens));
    Some(match &causes[..] {
        [only] => format!("{rebuilds} {} took {tokens} tokens{cost}.", rebuild_cause(only.cause)),
        _ => format!("{rebuilds} took {tokens} tokens{cost}: {}.", Vec::from_iter(shares).join(", ")),
    })
}

pub(super) fn future(report: &UsageReport) -> Option<String> {
    let responses = counted(report.future_responses, "response");
    (report.future_responses > 0)
        .then(|| format!("The period ends now, which leaves out {responses} dated in the future."))
}

pub(super) fn caveats(report: &UsageReport, config: &Config) -> Vec<String> {
    let UsageReport { by, total, unpriced_models: unpriced, .. } = report;
    let mut basis = "Costs are estimates at API list prices; a subscription is billed otherwise.".to_owned();
    if let Some(zone) = report.timezone.as_ref().filter(|_| by.iter().any(|by| by.is_time())) {
        let has_hours = by.contains(&By::Hour) || by.contains(&By::Block);
        basis += &format!(" {} are in {zone}.", if has_hours { "Times" } else { "Days" });
    }
    if let Some(updated) = report.prices_updated_at {
        basis += &format!(" Prices were downloaded on {}.", updated.strftime("%Y-%m-%d"));
    }
    if by.contains(&By::Block) {
        basis += " Blocks cover Claude Code only.";
    }
    let mut notes = vec![basis];
    notes.extend(future(report));
    if report.omitted_rows > 0 {
        let noun = if let [only] = by[..] { only.into() } else { "row" };
        let which = if report.is_chronological { "earlier" } else { "more" };
        let more = counted(report.omitted_rows, &format!("{which} {noun}"));
        notes.push(format!("The total includes {more}; --limit shows more."));
    }
    if !unpriced.is_empty() {
        notes.push(format!(
            "The cost leaves out {} tokens that have no price: {}. Run `wakelog usage --update-prices`, or add prices or aliases under [usage] in {}.",
            short_count(total.unpriced_tokens),
            names(unpriced),
            config.pretty(&config.settings_file),
        ));
    }
    if let Some(recorded) = total.recorded_cost_usd {
        notes.push(format!(
            "The cost includes {} that the agents recorded themselves, for models that have no list price: {}.",
            dollars(recorded),
            names(&report.recorded_cost_models),
        ));
    }
    if total.underpriced_responses > 0 {
        notes.push(format!(
            "The cost is a lower bound for {} with fast or priority service, whose rates are unknown: {}. Add tiers under [usage] in {}.",
            counted(total.underpriced_responses, "response"),
            names(&report.underpriced_models),
            config.pretty(&config.settings_file),
        ));
    }
    if total.partial_responses > 0 {
        let responses = counted(total.partial_responses, "response");
        notes.push(format!("Output is a lower bound for {responses} whose final count the agent never wrote."));
    }
    notes
}

fn names(models: &[ModelTokens]) -> String {
    let names =
        models.iter().take(MODELS_NAMED).map(|it| one_line(it.model.as_deref().unwrap_or("an unnamed model"), 40));
    let rest = (models.len() > MODELS_NAMED).then(|| format!("and {} more", models.len() - MODELS_NAMED));
    names.chain(rest).collect::<Vec<_>>().join(", ")
}
