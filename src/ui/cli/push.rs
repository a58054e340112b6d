//! `wakelog push`

use std::io::Write;
use std::path::Path;
use std::time::Instant;

use anyhow::Context as _;
use indicatif::ProgressBar;
use serde::Serialize;

use super::terminal::{Out, clean_line, duration};
use super::{BadUsage, Context, Exit};
use crate::daemon::State;
use crate::model::counted;
use crate::postgres::{Address, Config, Progress, Pusher, Selection, Sent};

pub(super) const URL_VARIABLE: &str = "WAKELOG_PG_URL";

/// Send what is new to a PostgreSQL server, then exit
#[derive(clap::Args)]
#[command(after_help = "Example:\n  wakelog push 'postgres://ann@db.example.com/team?sslmode=verify-full'\n\n\
    With a URL in the settings or $WAKELOG_PG_URL, `wakelog watch` pushes as it goes.\n\
    Other users can read a command line: keep the password in ~/.pgpass.")]
pub(super) struct Args {
    /// The server, as psql takes it [default: $WAKELOG_PG_URL, else `url` under [push] in the settings]
    url: Option<String>,
    /// Leave keys, tokens and passwords as they are; a change of this sends every session again
    #[arg(long)]
    reveal: bool,
}

#[derive(Serialize)]
struct Summary {
    target: String,
    #[serde(flatten)]
    sent: Sent,
    refused_rows: u64,
    duration_ms: u128,
}

impl Args {
    pub fn run(self, context: &Context, out: &mut Out) -> anyhow::Result<Exit> {
        let mut config = match &self.url {
            Some(url) => config(url, "the URL", Path::new(""), context)?,
            None => configured(context)?.ok_or_else(|| {
                BadUsage(format!(
                    "name a server: pass a URL, set {URL_VARIABLE}, or set `url` under [push] in {}",
                    context.pretty(&context.settings_file)
                ))
            })?,
        };
        config.masked &= !self.reveal;
        let store = context.open()?;
        let (began, goal, target) = (Instant::now(), store.last_seq()?, config.target());
        let mut pusher = Pusher::new(&store, &config);
        let outcome = push(&mut pusher, goal);
        if belongs_in_status(&pusher.progress, context) {
            pusher.progress.save(&context.database);
        }
        let sent = outcome.with_context(|| format!("cannot push to {target}"))?;

        let (took, refused_rows) = (began.elapsed(), pusher.progress.refused_rows);
        if refused_rows > 0 {
            tracing::warn!("the server has refused {}; its view `refused_rows` says why", counted(refused_rows, "row"));
        }
        if context.json() {
            out.json(&Summary { target, sent, refused_rows, duration_ms: took.as_millis() })?;
        } else {
            let took = duration(took.try_into()?);
            writeln!(out, "Pushed to {} in {took}: {sent}.", clean_line(&target))?;
        }
        Ok(Exit::Success)
    }
}

fn push(pusher: &mut Pusher, goal: i64) -> anyhow::Result<Sent> {
    let spinner = ProgressBar::new_spinner();
    let mut sent = pusher.round()?;
    while !pusher.has_reached(goal) {
        spinner.set_message(format!("Pushing: {sent}"));
        sent += pusher.round()?;
    }
    spinner.finish_and_clear();
    Ok(sent)
}

/// `status` shows one target: the daemon's, else that of the settings, else the last that worked.
fn belongs_in_status(progress: &Progress, context: &Context) -> bool {
    match configured(context) {
        _ if of_daemon(context).is_some() => false,
        Ok(Some(usual)) => usual.target() == progress.target,
        _ => progress.pushed_at.is_some(),
    }
}

/// How the push that `status` shows is doing, if there is one.
pub(super) fn progress(context: &Context) -> Option<Progress> {
    of_daemon(context).or_else(|| match configured(context) {
        Ok(Some(usual)) => Some(Progress::resume(&context.database, usual.target())),
        Ok(None) => Progress::last(&context.database),
        Err(error) => {
            Some(Progress { target: "PostgreSQL".to_owned(), error: Some(error.to_string()), ..Progress::default() })
        }
    })
}

/// A service has other variables than this terminal, so it may push where this process would not.
fn of_daemon(context: &Context) -> Option<Progress> {
    let daemon = State::of_running(&context.database)?;
    Progress::last(&context.database).filter(|progress| progress.pid == daemon.pid)
}

/// The push that the variable, or else the settings, ask for.
pub(super) fn configured(context: &Context) -> anyhow::Result<Option<Config>> {
    if let Some(url) = context.environment.text(URL_VARIABLE) {
        return config(url, URL_VARIABLE, Path::new(""), context).map(Some);
    }
    let source = format!("{}: `url` under [push]", context.settings_file.display());
    let url = context.settings.push.url.as_ref().filter(|url| !url.0.is_empty());
    let folder = context.settings_folder();
    url.map(|url| config(&url.0, &source, folder, context)).transpose()
}

/// `source` says where the URL came from, since an error must not quote it. The paths in it
/// start from `folder`.
fn config(url: &str, source: &str, folder: &Path, context: &Context) -> anyhow::Result<Config> {
    let (settings, never_taken_in) = (&context.settings.push, &context.settings.exclude_projects);
    Ok(Config {
        address: Address::parse(url, folder, &context.environment)
            .map_err(|error| BadUsage(format!("{source} is not usable: {error}")))?,
        schema: settings.schema.0.clone(),
        masked: settings.mask_secrets,
        selection: Selection {
            included: context.project_set(&settings.include_projects.0)?,
            excluded: context.project_set(&[&settings.exclude_projects.0[..], &never_taken_in.0].concat())?,
        },
    })
}
