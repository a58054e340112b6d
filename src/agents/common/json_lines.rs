//! A file of JSON lines that is read whole, because its keys depend on earlier lines.

use crate::agents::{Output, Unreadable};
use crate::model::within_limits;

/// Passes each line to `read`, and reports those that it cannot read.
pub(crate) fn for_each_line(
    text: &str,
    out: &mut Output,
    mut read: impl FnMut(&str, &mut Output) -> Result<(), Unreadable>,
) {
    for line in text.lines().map(str::trim).filter(|line| !line.is_empty()) {
        let outcome = match read(line, out) {
            Err(Unreadable::Json(error)) if error.is_syntax() => {
                within_limits(line).map_or(Err(error.into()), |repaired| read(repaired.text(), out))
            }
            outcome => outcome,
        };
        outcome.unwrap_or_else(|reason| out.skip(reason));
    }
}
