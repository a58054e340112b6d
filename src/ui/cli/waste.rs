//! `wakelog waste`

use std::io::{self, Write};

use serde::Serialize;

use super::terminal::{BAD, BOLD, DIM, GOOD, NOTE, Out, clean_line};
use super::{Context, Exit};
use crate::app::{Level, Limits, PatternScore, RECENT_STEPS, Score, Waste};
use crate::model::counted;

/// How many findings of a pattern, and how many steps of a finding, are printed. JSON has them all.
const SHOWN: usize = 12;

/// Score a session for wasted effort, and say what to tell the agent
#[derive(clap::Args)]
#[command(after_help = "Example:\n  wakelog waste last")]
pub(super) struct Args {
    /// A session's id, the start of one, or `last`
    id: String,
}

#[derive(Serialize)]
struct Report<'a> {
    session_id: &'a str,
    agent: &'a str,
    #[serde(flatten)]
    score: &'a Score,
    sparkline: String,
}

impl Args {
    pub fn run(self, context: &Context, out: &mut Out) -> anyhow::Result<Exit> {
        let view = context.read()?;
        let Waste { session, score, limits } = context.app.waste(&self.id)?;
        if context.json() {
            out.json(&Report {
                session_id: &session.id,
                agent: &session.agent,
                sparkline: score.sparkline(),
                score: &score,
            })?;
            return Ok(Exit::Success);
        }
        let id = clean_line(view.short_id(&session.id)?);
        writeln!(out, "{} ({})", out.paint(BOLD, &id), session.agent)?;
        totals(&score, &limits, out)?;
        score.patterns.iter().try_for_each(|found| pattern(found, out))?;
        for failure in &score.unexplained {
            writeln!(out, "\n{}", out.paint(BOLD, "A recurring failure that no pattern explains"))?;
            finding(&failure.error, &failure.steps, out)?;
        }
        if let Some(step) = score.patterns.first().and_then(|top| top.steps.first()) {
            writeln!(out, "\n{}", out.paint(DIM, format!("To read a step: wakelog show {id} --around {step}")))?;
        }
        Ok(Exit::Success)
    }
}

fn totals(score: &Score, limits: &Limits, out: &mut Out) -> io::Result<()> {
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
        counted(score.step_count as u64, "step")
    )?;
    if score.step_count < limits.min_steps {
        write!(out, " (too few to judge)")?;
    } else if score.step_count > RECENT_STEPS {
        write!(out, "; {} of the last {RECENT_STEPS}", score.recent_rate)?;
    }
    writeln!(out, "\n  top pattern  {}", clean_line(score.top_pattern.as_deref().unwrap_or("none")))?;
    if score.step_count > 0 {
        writeln!(out, "  over time    {}", score.sparkline())?;
    }
    Ok(())
}

fn pattern(pattern: &PatternScore, out: &mut Out) -> io::Result<()> {
    let cost = if pattern.charged { counted(pattern.steps.len() as u64, "step") } else { "advice only".to_owned() };
    writeln!(out, "\n{}  {cost}", out.paint(BOLD, clean_line(&pattern.name)))?;
    for found in pattern.findings.iter().take(SHOWN) {
        finding(&found.evidence, &found.steps, out)?;
    }
    if pattern.findings.len() > SHOWN {
        writeln!(out, "  and {} more, which --json lists", pattern.findings.len() - SHOWN)?;
    }
    writeln!(out, "  Tell the agent: {}", clean_line(&pattern.advice))
}

fn finding(evidence: &str, steps: &[u64], out: &mut Out) -> io::Result<()> {
    let shown: Vec<String> = steps.iter().take(SHOWN).map(u64::to_string).collect();
    let more = if steps.len() > SHOWN { format!(" and {} more", steps.len() - SHOWN) } else { String::new() };
    writeln!(out, "  {} {}", clean_line(evidence), out.paint(DIM, format!("(at {}{more})", shown.join(", "))))
}
