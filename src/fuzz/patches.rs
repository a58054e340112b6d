//! Edits, patches, hunks and diffs. The first byte picks what the rest is, in which a NUL separates two texts.

use super::{readers, seed};
use crate::agents::edits;
use crate::model::secrets::Secrets;
use crate::model::{CallKind, Change, Edit, FileDiff, Hunk, Json, LineCounts, Operation, Replacement};

const CHECKS: [fn(&str, &str); 4] = [tool_input, patch, rewrite, masking];
const TOOLS: [&str; 5] = ["edit", "exec", "appliedDiff", "newFileCreated", "fs_append"];

const PATCHES: [&str; 4] = [
    "diff --git a/x b/y\nrename to y\n--- a/x\n+++ b/y\n@@ -1,2 +1,2 @@\n a\n-b\n\\ No newline\n+c\n\0a\nb",
    "*** Begin Patch\n*** Add File: a\n+x\n*** Update File: b\n@@ f\n a\n-b\n+c\n*** Delete File: c\n*** End Patch\0a\nb\n",
    "<<<<<<< SEARCH\n:start_line:1\n-------\nb\n=======\nc\n>>>>>>> REPLACE\0a\nb\n",
    "await tools.apply_patch(['*** Begin Patch', \"*** Add File: \\u00e9\\n+x\" + `\\n*** End Patch`]) // workdir: \"/a\"",
];
const SECRETS: &str = "DB_PASSWORD=k7Xk9fT2qLm7Zp\ncurl -u me:é1 -H 'Cookie: a=b' https://a:b@c \x1b[0m\n[… 9 bytes …]\n\
    -----END PRIVATE KEY-----\0{\"name\": \"token\", \"value\": \"\\ud83d a\"}";

pub(super) fn seeds() -> Vec<Vec<u8>> {
    let calls = readers::calls().into_iter().filter(|call| call.kind == CallKind::Edit);
    let inputs = calls.map(|call| seed(0, call.input.text())).chain(PATCHES.map(|patch| seed(1, patch)));
    inputs.chain([seed(2, "a\nb\nc\nd\ne\nf\ng\nh\ni\nj\0A\nb\nc\nd\ne\nf\ng\nh\ni\n"), seed(3, SECRETS)]).collect()
}

pub(super) fn run(input: &[u8]) {
    let Some((&choice, rest)) = input.split_first() else { return };
    let text = String::from_utf8_lossy(rest);
    let (first, second) = text.split_once('\0').unwrap_or((&text, ""));
    CHECKS[usize::from(choice) % CHECKS.len()](first, second);
}

fn tool_input(json: &str, content: &str) {
    serde_json::from_str(json).iter().for_each(|input| call(input, content));
}

fn patch(patch: &str, content: &str) {
    call(&Json::string(patch), content);
    edits::unified(patch, 1).into_iter().for_each(|edit| show(edit, content));
}

fn call(input: &Json, content: &str) {
    TOOLS
        .iter()
        .flat_map(|tool| edits::in_call(CallKind::Edit, tool, Some("a"), input))
        .for_each(|edit| show(edit, content));
}

fn show(edit: Edit, content: &str) {
    edit.line_counts();
    edit.change.apply_to(content);
    let text = FileDiff::new(edit.path, edit.moved_from, edit.operation, edit.change).unified();
    assert!(!text.contains(|it: char| it.is_control() && !matches!(it, '\n' | '\t')), "{text:?}");
}

/// A hunk has both texts, the quick count agrees with it, and its diff reads back as the same change.
fn rewrite(old: &str, new: &str) {
    let hunk = Hunk::between_files(old, new);
    assert_eq!((&*hunk.old_text(), &*hunk.new_text()), (old, new));
    let replacement = Replacement { old: old.to_owned(), new: new.to_owned(), is_everywhere: false };
    let growth = LineCounts::of(&[replacement.hunk()]).growth();
    assert_eq!(
        Edit::new("a", Operation::Change, Change::Replacements(vec![replacement])).line_counts().growth(),
        growth
    );
    let diff = FileDiff::new("a".to_owned(), None, Operation::Change, Change::Hunks(vec![hunk]));
    assert_eq!(edits::unified(&diff.unified(), 1)[0].line_counts(), diff.line_counts());
}

/// Diffs and inputs are masked before they are shown.
fn masking(text: &str, json: &str) {
    Secrets::Masked.text(text);
    Secrets::Masked.lines(&Vec::from_iter(text.lines()));
    if serde_json::from_str::<serde::de::IgnoredAny>(json).is_ok() {
        serde_json::from_str::<serde::de::IgnoredAny>(&Secrets::Masked.json(json)).expect("masked JSON is valid");
    }
}
