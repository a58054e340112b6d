//! Plain tables that keep a row to a line, however narrow the terminal.

use std::io::{self, Write};

use anstyle::Style;
use unicode_width::UnicodeWidthStr;

use super::{DIM, Out, PLAIN, clean_line, clip};

const GAP: usize = 2;

#[derive(Clone)]
pub struct Column {
    heading: String,
    right: bool,
    style: Style,
    /// The width that the column may shrink to. `None` means that it is never cut.
    min_width: Option<usize>,
    /// When the table is too wide, the column with the highest number is dropped first. 0 is never dropped.
    drop_order: u8,
}

impl Column {
    pub fn text(heading: &str) -> Self {
        Self { heading: clean_line(heading).into_owned(), right: false, style: PLAIN, min_width: None, drop_order: 0 }
    }

    pub fn number(heading: &str) -> Self {
        Self { right: true, ..Self::text(heading) }
    }

    pub fn styled(self, style: Style) -> Self {
        Self { style, ..self }
    }

    pub fn shrinks_to(self, min_width: usize) -> Self {
        Self { min_width: Some(min_width), ..self }
    }

    pub fn drop_order(self, drop_order: u8) -> Self {
        Self { drop_order, ..self }
    }
}

pub struct Table {
    columns: Vec<Column>,
    rows: Vec<Vec<String>>,
    may_go_vertical: bool,
}

impl Table {
    pub fn new(columns: impl IntoIterator<Item = Column>) -> Self {
        Self { columns: columns.into_iter().collect(), rows: Vec::new(), may_go_vertical: false }
    }

    /// Prints each cell on its own line if the columns do not fit side by side.
    pub fn vertical_if_too_wide(self) -> Self {
        Self { may_go_vertical: true, ..self }
    }

    /// Adds a row, and makes its cells safe to print.
    pub fn add(&mut self, cells: impl IntoIterator<Item = impl AsRef<str>>) {
        self.rows.push(cells.into_iter().map(|cell| clean_line(cell.as_ref()).into_owned()).collect());
    }

    pub fn write(&self, out: &mut Out) -> io::Result<()> {
        let layout = self.layout(out.width());
        if let Some(room) = out.width()
            && self.may_go_vertical
            && layout.iter().map(|(_, width)| width + GAP).sum::<usize>() > room + GAP
        {
            return self.write_vertical(room, out);
        }
        let headings: Vec<String> = self.columns.iter().map(|column| column.heading.clone()).collect();
        for (number, row) in std::iter::once(&headings).chain(&self.rows).enumerate() {
            // Padding is written only before the next text, so that no line ends in spaces.
            let mut pending_spaces = 0;
            for &(index, width) in &layout {
                let (column, cell) = (&self.columns[index], clip(row.get(index).map_or("", String::as_str), width));
                let padding = width.saturating_sub(cell.width());
                let (before, after) = if column.right { (padding, 0) } else { (0, padding) };
                pending_spaces += before;
                if !cell.is_empty() {
                    let cell = out.paint(if number == 0 { DIM } else { column.style }, cell);
                    write!(out, "{}{cell}", " ".repeat(std::mem::take(&mut pending_spaces)))?;
                }
                pending_spaces += after + GAP;
            }
            writeln!(out)?;
        }
        Ok(())
    }

    fn write_vertical(&self, room: usize, out: &mut Out) -> io::Result<()> {
        let margin = self.columns.iter().map(|column| column.heading.width()).max().unwrap_or(0).min(room / 2);
        for row in &self.rows {
            for (column, cell) in self.columns.iter().zip(row) {
                let heading = clip(&column.heading, margin);
                let (gap, cell) =
                    (margin.saturating_sub(heading.width()) + GAP, clip(cell, room.saturating_sub(margin + GAP)));
                writeln!(out, "{}{:gap$}{cell}", out.paint(DIM, heading), "")?;
            }
            writeln!(out)?;
        }
        Ok(())
    }

    /// The columns to show, each with its width.
    fn layout(&self, room: Option<usize>) -> Vec<(usize, usize)> {
        let natural = |index: usize| {
            self.rows
                .iter()
                .filter_map(|row| row.get(index))
                .chain([&self.columns[index].heading])
                .map(|cell| cell.width())
                .max()
        };
        let mut layout: Vec<(usize, usize)> =
            (0..self.columns.len()).map(|index| (index, natural(index).unwrap_or(0))).collect();
        let Some(room) = room.map(|room| room + GAP) else { return layout };

        let min_width = |&(index, width): &(usize, usize)| {
            self.columns[index].min_width.map_or(width, |min_width| min_width.min(width))
        };
        while layout.iter().map(|column| min_width(column) + GAP).sum::<usize>() > room {
            let drop_order = layout.iter().map(|&(index, _)| (self.columns[index].drop_order, index)).max();
            let Some((1.., dropped)) = drop_order else { break };
            layout.retain(|&(index, _)| index != dropped);
        }
        layout.iter_mut().for_each(|column| column.1 = column.1.min(room).max(min_width(column)));
        while layout.iter().map(|(_, width)| width + GAP).sum::<usize>() > room {
            let Some(widest) = layout
                .iter_mut()
                .filter(|column| column.1 > min_width(column))
                .max_by_key(|column| column.1 * 64 / min_width(column).max(1))
            else {
                break;
            };
            widest.1 -= 1;
        }
        layout
    }
}
