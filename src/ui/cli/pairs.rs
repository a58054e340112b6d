//! `wakelog pairs`

use std::io::{IsTerminal, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use serde_json::value::RawValue;
use signal_hook::consts::SIGXFSZ;

use super::filters::FilterArgs;
use super::terminal::{Out, eprint_line};
use super::{Context, Exit};
use crate::app::{Format, InvalidInput, PairCounts, PairOptions, PairSink, Seconds};
use crate::model::counted;
use crate::model::secrets::Secrets;

/// Make training examples of finished turns
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  wakelog pairs --output pairs.jsonl --follow
  wakelog pairs --min-quality 0 --explain --since today")]
pub(super) struct Args {
    /// `alpaca` has the prompt and the final answer; the others have every tool call too
    #[arg(
        long,
        default_value = "alpaca",
        value_parser = PossibleValuesParser::new(["alpaca", "openai", "trl"]).try_map(|it| it.parse::<Format>())
    )]
    format: Format,
    /// Leave out turns that score less, from 0 to 1
    #[arg(long, value_name = "SCORE", default_value = "0.4", value_parser = score)]
    min_quality: f64,
    /// Add the reasons for each score
    #[arg(long)]
    explain: bool,
    /// Leave keys, tokens and passwords as they are
    #[arg(long)]
    reveal: bool,
    /// Append the new pairs to this file, instead of printing them all
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Go on as turns finish
    #[arg(short, long)]
    follow: bool,
    /// With --follow, also look this often when nothing changes
    #[arg(long, value_name = "SECONDS", default_value = "60", requires = "follow")]
    interval: Seconds,
    #[command(flatten)]
    filters: FilterArgs,
}

fn score(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|it| (0.0..=1.0).contains(it)).ok_or("expected a number from 0 to 1")
}

impl Args {
    pub fn run(self, context: &Context, out: &mut Out) -> anyhow::Result<Exit> {
        if self.explain && self.format == Format::OpenAi {
            let why = "the openai format has no place for reasons; use --explain with another";
            return Err(InvalidInput(why.to_owned()).into());
        }
        let options = PairOptions {
            filter: self.filters.resolve()?,
            format: self.format,
            min_quality: self.min_quality,
            explain: self.explain,
            secrets: Secrets::masked_unless(self.reveal),
            file: self.output.clone(),
            follow_interval: self.follow.then_some(self.interval.0),
        };
        let (_, commits) = context.read_with_waiter(self.follow)?;
        if self.output.is_some() {
            // Unless SIGXFSZ is handled, a limit on file size kills the process halfway through a line.
            signal_hook::flag::register(SIGXFSZ, Arc::new(AtomicBool::new(false)))?;
        }
        context.app.pairs(options, &mut Printer { args: &self, json: context.json(), out }, commits)?;
        Ok(Exit::Success)
    }
}

struct Printer<'a> {
    args: &'a Args,
    json: bool,
    out: &'a mut Out,
}

impl PairSink for Printer<'_> {
    fn write_pairs(&mut self, lines: &[&str]) -> anyhow::Result<()> {
        for line in lines {
            self.out.json(&serde_json::from_str::<&RawValue>(line)?)?;
        }
        Ok(self.out.flush()?)
    }

    fn round_ended(&mut self, counts: PairCounts) -> anyhow::Result<()> {
        let (follow, PairCounts { sessions, pairs }) = (self.args.follow, counts);
        let sentence = match pairs {
            // An empty round is reported only for a single run in a terminal.
            0 => (!follow && std::io::stdout().is_terminal()).then(|| "No new pairs.".to_owned()),
            _ => Some(format!("Wrote {} from {}.", counted(pairs, "pair"), counted(sessions, "session"))),
        };
        if self.args.output.is_none() {
            sentence.into_iter().for_each(eprint_line);
        } else if self.json && (pairs > 0 || !follow) {
            self.out.json(&counts)?;
        } else if let Some(sentence) = sentence {
            writeln!(self.out, "{sentence}")?;
        }
        Ok(self.out.flush()?)
    }
}
