//! The push's part of `wakelog status`.

use std::io;

use super::line;
use crate::app::PushStatus;
use crate::model::counted;
use crate::ui::cli::terminal::{BAD, GOOD, NOTE, Out, ago, clean_line};

pub(super) fn write(push: &PushStatus, out: &mut Out) -> io::Result<()> {
    line(out, "Push", clean_line(&push.target))?;
    let lag = match push.changes_behind {
        None => out.paint(NOTE, "not pushed yet".to_owned()),
        _ if push.catching_up => out.paint(NOTE, "catching up".to_owned()),
        Some(0) => out.paint(GOOD, "up to date".to_owned()),
        Some(changes) => out.paint(NOTE, counted(changes, "change") + " behind"),
    };
    let last = push.pushed_at.map(|at| format!("; last pushed {}", ago(at)));
    line(out, "", format_args!("{lag}{}", last.unwrap_or_default()))?;
    if push.refused_rows > 0 {
        let rows = counted(push.refused_rows, "row");
        line(out, "", out.paint(NOTE, format!("{rows} refused; see the view `refused_rows`")))?;
    }
    push.error.iter().try_for_each(|error| line(out, "", out.paint(BAD, format!("cannot push: {}", clean_line(error)))))
}
