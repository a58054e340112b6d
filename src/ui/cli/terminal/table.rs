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
    /// How narrow it may be made. `None` if it is never cut.
    least: Option<usize>,
    /// If the rest does not fit, columns are left out from the highest number down. 0 stays.
    expendable: u8,
}

impl Column {
    pub fn text(heading: &str) -> Self {
        Self { heading: clean_line(heading).into_owned(), right: false, style: PLAIN, least: None, expendable: 0 }
    }

    pub fn number(heading: &str) -> Self {
        Self { right: true, ..Self::text(heading) }
    }

    pub fn styled(self, style: Style) -> Self {
        Self { style, ..self }
    }

    pub fn shrinks_to(self, least: usize) -> Self {
        Self { least: Some(least), ..self }
    }

    pub fn expendable(self, expendable: u8) -> Self {
        Self { expendable, ..self }
    }
}

pub struct Table {
    columns: Vec<Column>,
    rows: Vec<Vec<String>>,
    unfolds: bool,
}

impl Table {
    pub fn new(columns: impl IntoIterator<Item = Column>) -> Self {
        Self { columns: columns.into_iter().collect(), rows: Vec::new(), unfolds: false }
    }

    /// If its columns do not fit side by side, each gets a line.
    pub fn unfolding(self) -> Self {
        Self { unfolds: true, ..self }
    }

    /// Cells are cleaned here.
    pub fn add(&mut self, cells: impl IntoIterator<Item = impl AsRef<str>>) {
        self.rows.push(cells.into_iter().map(|cell| clean_line(cell.as_ref()).into_owned()).collect());
    }

    pub fn write(&self, out: &mut Out) -> io::Result<()> {
        let layout = self.layout(out.width());
        if let Some(room) = out.width()
            && self.unfolds
            && layout.iter().map(|(_, width)| width + GAP).sum::<usize>() > room + GAP
        {
            return self.write_unfolded(room, out);
        }
        let headings: Vec<String> = self.columns.iter().map(|column| column.heading.clone()).collect();
        for (number, row) in std::iter::once(&headings).chain(&self.rows).enumerate() {
            // Padding is written only before the next text, so that no line ends in spaces.
            let mut owed = 0;
            for &(index, width) in &layout {
                let (column, cell) = (&self.columns[index], clip(row.get(index).map_or("", String::as_str), width));
                let padding = width.saturating_sub(cell.width());
                let (before, after) = if column.right { (padding, 0) } else { (0, padding) };
                owed += before;
                if !cell.is_empty() {
                    let cell = out.paint(if number == 0 { DIM } else { column.style }, cell);
                    write!(out, "{}{cell}", " ".repeat(std::mem::take(&mut owed)))?;
                }
                owed += after + GAP;
            }
            writeln!(out)?;
        }
        Ok(())
    }

    fn write_unfolded(&self, room: usize, out: &mut Out) -> io::Result<()> {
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

        let least =
            |&(index, width): &(usize, usize)| self.columns[index].least.map_or(width, |least| least.min(width));
        while layout.iter().map(|column| least(column) + GAP).sum::<usize>() > room {
            let expendable = layout.iter().map(|&(index, _)| (self.columns[index].expendable, index)).max();
            let Some((1.., dropped)) = expendable else { break };
            layout.retain(|&(index, _)| index != dropped);
        }
        layout.iter_mut().for_each(|column| column.1 = column.1.min(room).max(least(column)));
        while layout.iter().map(|(_, width)| width + GAP).sum::<usize>() > room {
            let Some(widest) = layout
                .iter_mut()
                .filter(|column| column.1 > least(column))
                .max_by_key(|column| column.1 * 64 / least(column).max(1))
            else {
                break;
            };
            widest.1 -= 1;
        }
        layout
    }
}
