//! `wakelog push`

use std::io::Write;

use indicatif::ProgressBar;
use serde::Serialize;

use super::terminal::{Out, clean_line, duration};
use super::{Context, Exit};
use crate::app::{InvalidInput, Sent, URL_VARIABLE};
use crate::model::counted;

/// Send what is new to a PostgreSQL server, then exit
#[derive(clap::Args)]
#[command(after_help = "Example:\n  wakelog push 'postgres://ann@db.example.com/team?sslmode=verify-full'\n\n\
    With a URL in the settings or $WAKELOG_PG_URL, the daemon pushes as it goes.\n\
    Other users can read a command line: keep the password in ~/.pgpass.")]
pub(super) struct Args {
    /// The server, as psql takes it [default: $WAKELOG_PG_URL, else `url` under [push] in the settings]
    url: Option<String>,
    /// Leave keys, tokens and passwords as they are; a change of this sends every session again
    #[arg(long)]
    reveal: bool,
    /// Only print the SQL that creates the roles for pushing, reading totals and reading everything
    #[arg(long, conflicts_with = "reveal")]
    setup: bool,
    /// Caught so that the parser's error does not repeat a password.
    #[arg(hide = true)]
    mistaken: Vec<String>,
}

#[derive(Serialize)]
struct Summary {
    target: String,
    #[serde(flatten)]
    sent: Sent,
    refused_rows: u64,
    duration_ms: u128,
}

#[derive(Serialize)]
struct Setup {
    sql: String,
}

impl Args {
    pub fn run(self, context: &Context, out: &mut Out) -> anyhow::Result<Exit> {
        let remedy = "name the server in one argument, in quotes if it has spaces; keep the password in ~/.pgpass";
        anyhow::ensure!(self.mistaken.is_empty(), InvalidInput(remedy.to_owned()));
        if self.setup {
            let sql = context.app.roles_sql();
            match context.json() {
                true => out.json(&Setup { sql })?,
                false => out.write_all(sql.as_bytes())?,
            }
            return Ok(Exit::Success);
        }
        let config = context.app.plan_push(self.url.as_deref(), self.reveal)?.ok_or_else(|| {
            let file = context.settings_file();
            InvalidInput(format!("name a server: pass a URL, set {URL_VARIABLE}, or set `url` under [push] in {file}"))
        })?;
        context.refresh()?;
        let spinner = ProgressBar::new_spinner();
        let pushed = context.app.push(&config, |sent| spinner.set_message(format!("Pushing: {sent}")));
        spinner.finish_and_clear();
        let pushed = pushed?;

        let (target, sent, refused_rows, took) = (pushed.target, pushed.sent, pushed.refused_rows, pushed.duration);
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
