//! The `toolUseResult` of an edit, which has the file's earlier content and a diff.

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::agents::common::{Lenient, Str};
use crate::model::{Applied, Hunk};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ToolUseResult<'a> {
    #[serde(borrow, rename = "type")]
    kind: Lenient<Str<'a>>,
    #[serde(borrow, alias = "originalFileContents")]
    original_file: Option<&'a RawValue>,
    structured_patch: Lenient<Vec<Lenient<PatchHunk<'a>>>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PatchHunk<'a> {
    old_start: Lenient<u32>,
    new_start: Lenient<u32>,
    #[serde(borrow)]
    lines: Lenient<Vec<Lenient<Str<'a>>>>,
}

impl ToolUseResult<'_> {
    pub fn applied(&self) -> Option<Applied> {
        if self.kind.text() == Some("create") && self.structured_patch.is_some() {
            return Some(Applied::new_file());
        }
        let hunks = Some(self.structured_patch.items().map(PatchHunk::hunk).collect::<Vec<_>>());
        let applied = Applied::to_existing_file(hunks.filter(|hunks| !hunks.is_empty()), self.original_file);
        applied.has_text().then_some(applied)
    }
}

impl PatchHunk<'_> {
    fn hunk(&self) -> Hunk {
        let lines_before = |start: Lenient<u32>| start.map(|start| start.saturating_sub(1) as usize);
        let mut hunk =
            Hunk { start: lines_before(self.old_start).zip(lines_before(self.new_start)), lines: Vec::new() };
        for line in self.lines.items() {
            hunk.push_signed(line);
        }
        hunk
    }
}
