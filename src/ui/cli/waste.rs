//! `wakelog waste`

use std::io::{self, Write};

use serde::Serialize;

use super::filters::{FilterArgs, explain_unknown_project};
use super::terminal::{BAD, BOLD, Column, DIM, GOOD, NOTE, Out, Table, clean_line, eprint_line, joined, short_count};
use super::{Context, Exit};
use crate::app::{Filter, Level, PatternScore, RECENT_STEPS, Score, View, Waste, WasteCost, WasteRanking, Weight};
use crate::model::counted;
use crate::model::text::dollars;

/// How many of a pattern's most costly findings, and how many steps of a finding, are printed. JSON has them all.
const SHOWN: usize = 12;
/// How many sessions are printed without `--limit`.
const SHOWN_SESSIONS: usize = 10;

/// Find wasted effort and its cost, and say what to tell the agent
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  wakelog waste --since 2w --project .\n  wakelog waste last")]
pub(super) struct Args {
    /// A session's id, the start of one, or `last`. Without it, patterns and sessions are ranked by cost
    #[arg(conflicts_with = "FilterArgs")]
    id: Option<String>,
    #[command(flatten)]
    filters: FilterArgs,
}

#[derive(Serialize)]
struct Report<'a> {
    session_id: &'a str,
    agent: &'a str,
    #[serde(flatten)]
    score: &'a Score,
    sparkline: String,
    wasted: WasteCost,
    spent: WasteCost,
}

impl Args {
    pub fn run(self, context: &Context, out: &mut Out) -> anyhow::Result<Exit> {
        let filter = self.filters.resolve()?;
        let view = context.read()?;
        match self.id.map(|id| view.waste(&id)).transpose()? {
            Some(Waste { session, score, wasted, spent, .. }) if context.json() => {
                let (session_id, agent, sparkline) = (&session.id, &session.agent, score.sparkline());
                out.json(&Report { session_id, agent, score: &score, sparkline, wasted, spent })?;
            }
            Some(waste) => session(&waste, &view, out)?,
            None if context.json() => out.json(&view.waste_ranking(&filter)?)?,
            None => {
                let filter = Filter { limit: filter.limit.or(Some(SHOWN_SESSIONS)), ..filter };
                let ranking = view.waste_ranking(&filter)?;
                if ranking.session_count > 0 {
                    period(&ranking, &view, out)?;
                } else if !explain_unknown_project(&view, &filter)? {
                    eprint_line(if self.filters.is_empty() {
                        "There are no sessions yet."
                    } else {
                        "No session matches."
                    });
                }
            }
        }
        Ok(Exit::Success)
    }
}

fn period(ranking: &WasteRanking, view: &View, out: &mut Out) -> anyhow::Result<()> {
    let sessions = counted(ranking.session_count, "session");
    if ranking.patterns.is_empty() {
        return Ok(writeln!(out, "No waste was found in {sessions}.")?);
    }
    writeln!(out, "Waste in {sessions}: {}", out.paint(BOLD, share(ranking.wasted, ranking.spent)))?;
    for pattern in &ranking.patterns {
        let findings = counted(pattern.finding_count, "finding");
        let extent = format!("{findings} in {}", counted(pattern.session_count, "session"));
        let name = out.paint(BOLD, clean_line(&pattern.name));
        writeln!(out, "\n{name}  {}", joined([amount(pattern.cost), Some(extent)], ", "))?;
        out.indented("  ", "  ", &clean_line(&pattern.instruction))?;
    }
    let mut table = Table::new([
        Column::text("SESSION"),
        Column::number("WASTED").styled(BOLD),
        Column::number("TOKENS").drop_order(3),
        Column::number("RATE").drop_order(2),
        Column::text("MOSTLY"),
        Column::text("PROJECT").shrinks_to(10).drop_order(1),
        Column::text("TITLE").shrinks_to(20),
    ]);
    for session in &ranking.sessions {
        table.add([
            view.short_id(&session.session_id)?,
            &session.cost.cost_usd.map_or("-".to_owned(), dollars),
            &session.cost.tokens.map_or("-".to_owned(), short_count),
            &session.waste_rate.to_string(),
            &session.costliest_pattern,
            session.project.as_deref().unwrap_or_default(),
            session.title.as_deref().unwrap_or_default(),
        ]);
    }
    writeln!(out)?;
    table.write(out)?;
    if ranking.omitted_sessions > 0 {
        writeln!(
            out,
            "{}",
            out.paint(DIM, format!("and {} more; raise --limit to see them", ranking.omitted_sessions))
        )?;
    }
    let hint = "Each pattern's line can go into AGENTS.md or CLAUDE.md.\nFor a session's findings: wakelog waste ID";
    Ok(writeln!(out, "\n{}", out.paint(DIM, hint))?)
}

fn session(waste: &Waste, view: &View, out: &mut Out) -> anyhow::Result<()> {
    let Waste { session, score, .. } = waste;
    let id = clean_line(view.short_id(&session.id)?);
    let title = clean_line(session.title.as_deref().unwrap_or(&session.agent));
    out.indented("", "  ", &format!("{}  {}", out.paint(NOTE, &id), out.paint(BOLD, title)))?;
    totals(waste, out)?;
    score.patterns.iter().try_for_each(|found| pattern(found, out))?;
    for failure in &score.unexplained {
        writeln!(out, "\n{}", out.paint(BOLD, "A recurring failure that no pattern explains"))?;
        finding(&failure.error, &failure.steps, None, out)?;
    }
    if let Some(step) = score.patterns.first().and_then(|top| top.steps.first()) {
        let show = view.command_for("show", &session.id)?;
        writeln!(out, "\n{}", out.paint(DIM, format!("To read a step: {show} --around {step}")))?;
    }
    Ok(())
}

/// "$0.42, 310k tokens", or as much of that as is known.
fn amount(cost: WasteCost) -> Option<String> {
    let tokens = format!("{} tokens", short_count(cost.tokens?));
    Some(cost.cost_usd.map_or(tokens.clone(), |usd| format!("{}, {tokens}", dollars(usd))))
}

fn share(wasted: WasteCost, spent: WasteCost) -> String {
    match (amount(wasted), wasted.cost_usd.zip(spent.cost_usd)) {
        (Some(amount), Some((part, whole @ 1e-9..))) => {
            format!("{amount}; {:.0}% of {}", 100.0 * part / whole, dollars(whole))
        }
        (Some(amount), _) => amount,
        (None, _) => "unknown, since no tokens were recorded".to_owned(),
    }
}

fn totals(Waste { score, limits, wasted, spent, .. }: &Waste, out: &mut Out) -> io::Result<()> {
    let style = match limits.level(score) {
        Level::Quiet => GOOD,
        Level::Note => NOTE,
        Level::Alert => BAD,
    };
    write!(
        out,
        "  waste rate   {}, {} of {}",
        out.paint(style, score.waste_rate),
        score.wasted_steps,
        counted(score.step_count, "step")
    )?;
    if score.step_count < limits.min_steps {
        write!(out, " (too few to judge)")?;
    } else if score.step_count > RECENT_STEPS {
        write!(out, "; {} of the last {RECENT_STEPS}", score.recent_rate)?;
    }
    writeln!(out, "\n  top pattern  {}", clean_line(score.top_pattern.as_deref().unwrap_or("none")))?;
    writeln!(out, "  cost         {}", share(*wasted, *spent))?;
    if score.step_count > 0 {
        writeln!(out, "  over time    {}", score.sparkline())?;
    }
    Ok(())
}

fn pattern(pattern: &PatternScore, out: &mut Out) -> io::Result<()> {
    let extent = match pattern.weight {
        Weight::Rate => counted(pattern.steps.len(), "step"),
        Weight::Cost => "not in the rate".to_owned(),
        Weight::Advice => "advice only".to_owned(),
    };
    let cost = |cost| amount(cost).filter(|_| pattern.weight != Weight::Advice);
    let heading = cost(pattern.cost).map_or(extent.clone(), |cost| format!("{extent}, {cost}"));
    writeln!(out, "\n{}  {heading}", out.paint(BOLD, clean_line(&pattern.name)))?;
    let mut findings = Vec::from_iter(&pattern.findings);
    findings.sort_by(|one, other| one.cost.rank(&other.cost));
    findings.truncate(SHOWN);
    findings.sort_by_key(|found| found.steps.first());
    for found in findings {
        finding(&found.evidence, &found.steps, cost(found.cost), out)?;
    }
    if pattern.findings.len() > SHOWN {
        writeln!(out, "  and {} more, which --json lists", pattern.findings.len() - SHOWN)?;
    }
    out.indented("  ", "    ", &format!("Tell the agent: {}", clean_line(&pattern.advice)))
}

fn finding(evidence: &str, steps: &[u64], cost: Option<String>, out: &mut Out) -> io::Result<()> {
    let shown: Vec<String> = steps.iter().take(SHOWN).map(u64::to_string).collect();
    let more = if steps.len() > SHOWN { format!(" and {} more", steps.len() - SHOWN) } else { String::new() };
    let cost = cost.map(|cost| format!("; {cost}")).unwrap_or_default();
    let noun = if steps.len() == 1 { "step" } else { "steps" };
    let place = out.paint(DIM, format!("({noun} {}{more}{cost})", shown.join(", ")));
    out.indented("  ", "    ", &format!("{} {place}", clean_line(evidence)))
}
