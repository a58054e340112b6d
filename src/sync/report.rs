//! The counts of what a sync stored and skipped, and their display.

use std::fmt;
use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use crate::model::counted;
use crate::store::Stored;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Report {
    #[serde(flatten)]
    pub stored: Stored,
    pub bytes_read: u64,
    pub damaged_lines: u64,
    pub unknown_lines: u64,
    pub failed_files: u64,
}

impl Report {
    pub fn is_worth_logging(&self) -> bool {
        self.stored != Stored::default() || self.damaged_lines > 0
    }
}

impl AddAssign for Report {
    fn add_assign(&mut self, more: Self) {
        self.stored += more.stored;
        self.bytes_read += more.bytes_read;
        self.damaged_lines += more.damaged_lines;
        self.unknown_lines += more.unknown_lines;
        self.failed_files += more.failed_files;
    }
}

/// Such as "2 messages, 1 tool call from 4.1 kB", to follow "stored".
impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Stored { sessions, messages, tool_calls, late_results, responses } = self.stored;
        let stored = list([
            (sessions, "new session"),
            (messages, "message"),
            (tool_calls, "tool call"),
            (late_results, "late result"),
            (responses, "token count"),
        ]);
        f.write_str(stored.as_deref().unwrap_or("nothing new"))?;
        if self.bytes_read > 0 {
            write!(f, " from {}", bytesize::ByteSize(self.bytes_read).display().si())?;
        }
        match list([
            (self.damaged_lines, "damaged line"),
            (self.unknown_lines, "unknown line"),
            (self.failed_files, "file"),
        ]) {
            Some(skipped) => write!(f, "; skipped {skipped}"),
            None => Ok(()),
        }
    }
}

fn list<const N: usize>(counts: [(u64, &str); N]) -> Option<String> {
    let named: Vec<String> =
        counts.into_iter().filter(|&(count, _)| count > 0).map(|(count, noun)| counted(count, noun)).collect();
    Some(named.join(", ")).filter(|list| !list.is_empty())
}
