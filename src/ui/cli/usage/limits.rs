//! `usage --limits`

use std::io;

use anstyle::AnsiColor;
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::render::{bar, minute};
use crate::app::AgentLimit;
use crate::ui::cli::terminal::{BOLD, Column, DIM, Out, Table, ago, duration, eprint_line};
use crate::ui::usage_notes::{LIMIT_SOURCES, limit_name};

const BAR_WIDTH: usize = 10;

pub(super) fn write(limits: &[AgentLimit], zone: &TimeZone, out: &mut Out) -> io::Result<()> {
    if limits.is_empty() {
        eprint_line(format_args!("No such limit has been reported. {LIMIT_SOURCES}"));
        return Ok(());
    }
    let mut table = Table::new([
        Column::text("AGENT").shrinks_to(12),
        Column::text("WINDOW"),
        Column::number("USED").styled(BOLD),
        Column::text("").styled(AnsiColor::Cyan.on_default()).drop_order(1),
        Column::text("RESETS").shrinks_to(12),
        Column::text("REPORTED").styled(DIM),
    ]);
    let now = Timestamp::now();
    for reported @ AgentLimit { limit, .. } in limits {
        let (used, has_reset) = (format!("{:.0}%", limit.used_percent.round()), limit.has_reset(now));
        let filled = bar(if has_reset { 0.0 } else { limit.used_percent.min(100.0) / 100.0 }, BAR_WIDTH);
        let resets = match limit.resets_at {
            Some(at) if has_reset => format!("has reset, at {}", minute(at, zone)),
            Some(at) => format!("in {}, at {}", duration(at.duration_since(now)), minute(at, zone)),
            None => if has_reset { "has reset" } else { "-" }.to_owned(),
        };
        table.add([
            limit_name(reported),
            limit.window(),
            if has_reset { format!("was {used}") } else { used },
            format!("{filled:·<BAR_WIDTH$}"),
            resets,
            ago(limit.at),
        ]);
    }
    table.write(out)
}
