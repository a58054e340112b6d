//! `wakelog sql`

use std::io::Write;

use serde::{Serialize, Serializer};

use super::terminal::{Column, Out, Table, clean_line, eprint_line};
use super::{Context, Exit};
use crate::app::Cell;

/// A table is laid out for this many rows at a time, so that a long result needs little memory.
const TABLE_ROWS: usize = 1000;

const SPOOL_BYTES: usize = 64 << 20;

/// Run a read-only SQL query; a pipe gets tab-separated values
#[derive(clap::Args)]
#[command(after_help = "\
Views: sessions, messages, tool_calls, edits, usage, all_messages, all_tool_calls.

Example:
  wakelog sql \"SELECT name, status, count(*) FROM tool_calls GROUP BY 1, 2\"")]
pub(super) struct Args {
    /// One SELECT statement
    #[arg(allow_hyphen_values = true)]
    query: String,
}

struct Object<'a>(&'a [String], &'a [Cell<'a>]);

impl Serialize for Object<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().zip(self.1))
    }
}

impl Args {
    pub fn run(self, context: &Context, out: &mut Out) -> anyhow::Result<Exit> {
        // Rows are buffered, so that a waiting pager does not keep the query's read transaction open.
        out.set_buffer_size(SPOOL_BYTES)?;
        let (mut table, mut rows): (Option<Table>, usize) = (None, 0);
        context.refresh()?;
        let names = context.app.sql(&self.query, |names, cells| {
            rows += 1;
            if context.json() {
                out.json(&Object(names, cells))?;
            } else if out.width().is_none() {
                if rows == 1 {
                    write_with_tabs(names, out)?;
                }
                write_with_tabs(cells.iter().map(text_of), out)?;
            } else {
                let columns = names.iter().zip(cells).map(|(name, cell)| match cell {
                    Cell::Integer(_) | Cell::Real(_) => Column::number(name),
                    Cell::Null | Cell::Text(_) => Column::text(name).shrinks_to(12),
                });
                table
                    .get_or_insert_with(|| Table::new(columns).vertical_if_too_wide())
                    .add(cells.iter().map(|cell| text_of(cell).chars().take(1000).collect::<String>()));
                table.take_if(|_| rows % TABLE_ROWS == 0).iter().try_for_each(|table| table.write(out))?;
            }
            anyhow::Ok(())
        })?;
        table.iter().try_for_each(|table| table.write(out))?;
        match out.width() {
            _ if rows > 0 || context.json() => {}
            Some(_) => eprint_line("No rows."),
            None => write_with_tabs(names, out)?,
        }
        Ok(Exit::Success)
    }
}

fn text_of(cell: &Cell) -> String {
    match cell {
        Cell::Null => "NULL".to_owned(),
        Cell::Integer(number) => number.to_string(),
        Cell::Real(number) => number.to_string(),
        Cell::Text(text) => text.to_string(),
    }
}

fn write_with_tabs(cells: impl IntoIterator<Item = impl AsRef<str>>, out: &mut Out) -> std::io::Result<()> {
    writeln!(out, "{}", cells.into_iter().map(|cell| escaped(cell.as_ref())).collect::<Vec<_>>().join("\t"))
}

fn escaped(text: &str) -> String {
    clean_line(&text.replace('\\', r"\\").replace('\t', r"\t").replace('\n', r"\n").replace('\r', r"\r")).into_owned()
}
