//! The push's part of `wakelog status`.

use std::io;

use jiff::Timestamp;
use serde::Serialize;

use super::render::line;
use crate::model::{counted, serialize_time};
use crate::store::Store;
use crate::ui::cli::Context;
use crate::ui::cli::terminal::{BAD, GOOD, NOTE, Out, ago, clean_line};

#[derive(Serialize)]
pub(super) struct Push {
    target: String,
    /// `None` until a push has succeeded.
    changes_behind: Option<u64>,
    /// Whole sessions are still being sent.
    catching_up: bool,
    refused_rows: u64,
    #[serde(serialize_with = "serialize_time")]
    pushed_at: Option<Timestamp>,
    error: Option<String>,
}

impl Push {
    pub fn gather(context: &Context, store: &Store) -> anyhow::Result<Option<Self>> {
        let Some(progress) = crate::ui::cli::push::progress(context) else { return Ok(None) };
        let newest = store.last_seq()?;
        Ok(Some(Self {
            target: progress.target,
            changes_behind: progress.seq.and_then(|seq| (newest - seq).try_into().ok()),
            catching_up: progress.is_surveying,
            refused_rows: progress.refused_rows,
            pushed_at: progress.pushed_at,
            error: progress.error,
        }))
    }

    pub fn write(&self, out: &mut Out) -> io::Result<()> {
        line(out, "Push", clean_line(&self.target))?;
        let lag = match self.changes_behind {
            None => out.paint(NOTE, "not pushed yet".to_owned()),
            _ if self.catching_up => out.paint(NOTE, "catching up".to_owned()),
            Some(0) => out.paint(GOOD, "up to date".to_owned()),
            Some(changes) => out.paint(NOTE, counted(changes, "change") + " behind"),
        };
        let last = self.pushed_at.map(|at| format!("; last pushed {}", ago(at)));
        line(out, "", format_args!("{lag}{}", last.unwrap_or_default()))?;
        if self.refused_rows > 0 {
            let rows = counted(self.refused_rows, "row");
            line(out, "", out.paint(NOTE, format!("{rows} refused; see the view `refused_rows`")))?;
        }
        self.error
            .iter()
            .try_for_each(|error| line(out, "", out.paint(BAD, format!("cannot push: {}", clean_line(error)))))
    }
}
