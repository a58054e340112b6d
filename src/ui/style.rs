//! The few styles of all output on a terminal.

use anstyle::{AnsiColor, Style};

/// Text that is safe to print, in its styles.
pub type Line = Vec<(Style, String)>;

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();
pub const NOTE: Style = AnsiColor::Yellow.on_default();
/// What a person typed.
pub const PERSON: Style = AnsiColor::Cyan.on_default().bold();
