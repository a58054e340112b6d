//! `wakelog pairs`

use std::io::{IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use serde_json::value::RawValue;
use signal_hook::consts::SIGXFSZ;

use super::filters::FilterArgs;
use super::terminal::{Out, tell};
use super::{BadUsage, Context, Exit};
use crate::app::settings::Seconds;
use crate::export::feed;
use crate::export::pairs::{Destination, Format, Maker, Pair, PairFile, Tally, Written};
use crate::model::counted;
use crate::model::secrets::Secrets;
use crate::store::{CommitWaiter, Wake};
use crate::store::{EventKind, Selection};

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
    /// Append what this file has not had, instead of printing everything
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
            return Err(BadUsage(why.to_owned()).into());
        }
        let selection = Selection::new(vec![EventKind::Turn], self.filters.resolve()?);
        let (store, commits) = context.open_with_waiter(self.follow)?;
        let maker = Maker {
            store: &store,
            selection,
            format: self.format,
            min_quality: self.min_quality,
            explain: self.explain,
            secrets: Secrets::masked_unless(self.reveal),
            limit: self.filters.limit.unwrap_or(usize::MAX),
            seen: 0,
        };
        match self.output.as_deref().map(|path| context.environment.expand(path)) {
            Some(path) => self.append(maker, &path, commits, context, out),
            None => {
                let mut printed = Printed { out, had: Written::default() };
                self.rounds(maker, commits, |maker, commits| {
                    let mut tally = Tally::default();
                    let outcome = maker.catch_up(&mut printed, &mut tally, || commits.is_stopped());
                    self.sentence(tally).into_iter().for_each(tell);
                    outcome
                })
            }
        }
    }

    fn append(
        &self,
        maker: Maker,
        path: &Path,
        commits: CommitWaiter,
        context: &Context,
        out: &mut Out,
    ) -> anyhow::Result<Exit> {
        // Unhandled, a limit on file size would kill the process halfway through a line.
        signal_hook::flag::register(SIGXFSZ, Arc::new(AtomicBool::new(false)))?;
        let mut held = Some(PairFile::open(maker.store, path, self.format)?);
        self.rounds(maker, commits, |maker, commits| {
            let mut file = match held.take().filter(PairFile::is_as_left) {
                Some(file) => file,
                None => {
                    maker.seen = 0;
                    // As text, since an `io::Error` means that our own output has failed.
                    PairFile::open(maker.store, path, self.format).map_err(|error| anyhow::anyhow!("{error:#}"))?
                }
            };
            let mut tally = Tally::default();
            let outcome = maker.catch_up(&mut file, &mut tally, || commits.is_stopped());
            held = outcome.is_ok().then_some(file);
            if context.json() && (tally.pairs > 0 || !self.follow) {
                out.json(&tally)?;
            } else if let Some(sentence) = self.sentence(tally) {
                writeln!(out, "{sentence}")?;
            }
            out.flush()?;
            outcome
        })
    }

    /// One round, or with `--follow` one at each change until a signal comes.
    fn rounds<'s>(
        &self,
        mut maker: Maker<'s>,
        mut commits: CommitWaiter,
        mut round: impl FnMut(&mut Maker<'s>, &CommitWaiter) -> anyhow::Result<()>,
    ) -> anyhow::Result<Exit> {
        if !self.follow {
            round(&mut maker, &commits)?;
            anyhow::ensure!(!commits.is_stopped(), "stopped; run it again for the rest");
            return Ok(Exit::Success);
        }
        let mut last_failure = None;
        loop {
            let failure = match round(&mut maker, &commits) {
                Err(error) if feed::is_final(&error) => return Err(error),
                outcome => outcome.err().map(|error| format!("{error:#}")),
            };
            if let Some(failure) = failure.as_ref().filter(|_| failure != last_failure) {
                tracing::warn!("{failure}; trying again");
            }
            last_failure = failure;
            if maker.limit == 0 || commits.wait(maker.store, Some(self.interval.0))? == Wake::Stop {
                return Ok(Exit::Success);
            }
        }
    }

    /// That there is nothing is worth saying only to a person who is waiting for the answer.
    fn sentence(&self, Tally { sessions, pairs }: Tally) -> Option<String> {
        if pairs == 0 {
            let is_awaited = !self.follow && std::io::stdout().is_terminal();
            return is_awaited.then(|| "No new pairs.".to_owned());
        }
        Some(format!("Wrote {} from {}.", counted(pairs, "pair"), counted(sessions, "session")))
    }
}

struct Printed<'a> {
    out: &'a mut Out,
    had: Written,
}

impl Destination for Printed<'_> {
    fn had(&mut self) -> &mut Written {
        &mut self.had
    }

    fn append(&mut self, pairs: &[Pair]) -> anyhow::Result<()> {
        for pair in pairs {
            self.out.json(&serde_json::from_str::<&RawValue>(&pair.line)?)?;
        }
        Ok(self.out.flush()?)
    }
}
