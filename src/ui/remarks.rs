//! Says how a ranked session differs from the words that were typed.

use crate::app::TopSession;

/// Such as "theme for thmee; without crash". The text is not yet safe to print.
pub(super) fn remarks(top: &TopSession) -> Option<String> {
    let found = top.found.as_ref()?;
    let corrections = found.corrections.iter().map(|it| format!("{} for {}", it.found, it.typed));
    let missing = (!found.missing_words.is_empty()).then(|| format!("without {}", found.missing_words.join(", ")));
    corrections.chain(missing).reduce(|all, next| all + "; " + &next)
}
