//! Extracts edits from a tool's input: old and new text, a patch, or a whole file.

use std::mem::take;

use serde_json::Value;

use super::words::{file_name, first_text_field, in_list};

const OLD_TEXT_FIELDS: &str = "old_string oldString oldText old_text old_str TargetContent Target";
const NEW_TEXT_FIELDS: &str = "new_string newString newText new_text new_str ReplacementContent Replacement";
const CONTENT_FIELDS: &str = "content contents Content CodeContent file_text";
const PATCH_FIELDS: &str = "patch patchText input diff";

const SOURCE_EXTENSIONS: &str = "py js jsx mjs cjs ts tsx rs go java kt scala swift c h cc cpp hpp cs rb php pl sh bash zsh lua ex exs dart zig vue svelte";
const TEST_PREFIXES: [&str; 11] = [
    "#[test]",
    "#[tokio::test",
    "def test",
    "async def test",
    "func Test",
    "it(",
    "test(",
    "it \"",
    "it '",
    "@Test",
    "[Fact]",
];

/// One replacement in one file. Unknown text is empty.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Edit {
    pub path: String,
    pub old: String,
    pub new: String,
}

impl Edit {
    pub fn of_file(path: &str, content: &str) -> Self {
        Self { path: path.to_owned(), old: String::new(), new: content.to_owned() }
    }

    pub fn is_code(&self) -> bool {
        let is_scratch = self.path.starts_with("/tmp/") && self.path.matches('/').count() == 2;
        !is_scratch && self.path.rsplit_once('.').is_some_and(|(_, it)| in_list(SOURCE_EXTENSIONS, it))
    }

    pub fn adds_test(&self) -> bool {
        let starts_test = |line: &&str| TEST_PREFIXES.iter().any(|it| line.starts_with(it));
        let tests = |text: &str| text.lines().map(str::trim_start).filter(starts_test).count();
        self.is_code() && tests(&self.new) > tests(&self.old)
    }

    pub fn is_in_tests(&self) -> bool {
        let folder = self.path.rsplit('/').nth(1).unwrap_or_default();
        let mut words = file_name(&self.path).split(['_', '-', '.']).chain([folder]);
        words.any(|word| in_list("test tests spec conftest", word.trim_matches('_')) || word.ends_with("Test"))
    }
}

/// The edits in the input of a call whose kind is `edit`.
pub(super) fn in_input(path: &str, input: &Value) -> Vec<Edit> {
    let texts = [first_text_field(input, PATCH_FIELDS).or(input.as_str()), first_text_field(input, CONTENT_FIELDS)];
    let parts = input.as_object().into_iter().flat_map(|fields| fields.values());
    let parts = parts.filter_map(Value::as_array).flatten().chain([input]);
    let mut edits: Vec<Edit> = parts
        .filter_map(|part| {
            let (old, new) =
                (first_text_field(part, OLD_TEXT_FIELDS).unwrap_or_default(), first_text_field(part, NEW_TEXT_FIELDS)?);
            Some(Edit { old: old.to_owned(), ..Edit::of_file(path, new) })
        })
        .collect();
    edits.extend(texts[0].into_iter().flat_map(in_patch));
    edits.extend(
        texts.into_iter().flatten().filter(|text| text.contains(" REPLACE")).flat_map(|text| in_blocks(path, text)),
    );
    if edits.is_empty() {
        edits.push(Edit::of_file(path, texts[1].unwrap_or_default()));
    }
    edits
}

/// An edit for each hunk of an `apply_patch` envelope, without its context.
pub(super) fn in_patch(patch: &str) -> Vec<Edit> {
    let mut edits: Vec<Edit> = Vec::new();
    for line in patch.lines() {
        if let Some((_, path)) = line.strip_prefix("*** ").and_then(|it| it.split_once(" File: ")) {
            let path = path.trim();
            edits.push(Edit::of_file(&path[..path.floor_char_boundary(1024)], ""));
        } else if let Some(edit) = edits.last_mut() {
            match line.split_at_checked(1) {
                Some(("-", removed)) => edit.old.extend([removed, "\n"]),
                Some(("+", added)) => edit.new.extend([added, "\n"]),
                Some(("@", _)) if edit.old != edit.new => {
                    let next = Edit::of_file(&edit.path, "");
                    edits.push(next);
                }
                _ => {}
            }
        }
    }
    edits
}

/// An edit for each block of the form SEARCH, `=======`, REPLACE.
fn in_blocks(path: &str, text: &str) -> Vec<Edit> {
    let (mut edits, mut old, mut lines) = (Vec::new(), String::new(), String::new());
    for line in text.lines() {
        match line.trim_end() {
            "<<<<<<< SEARCH" | "------- SEARCH" | "-------" => lines.clear(),
            "=======" => old = take(&mut lines),
            ">>>>>>> REPLACE" | "+++++++ REPLACE" => {
                edits.push(Edit { old: take(&mut old), ..Edit::of_file(path, &take(&mut lines)) });
            }
            _ => lines.extend([line, "\n"]),
        }
    }
    edits
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn old_and_new_text_are_extracted_from_every_edit_format() {
        for input in [
            json!({"old_string": "a\n", "new_string": "b\n"}),
            json!({"edits": [{"oldText": "a\n", "newText": "b\n"}]}),
            json!({"ReplacementChunks": [{"TargetContent": "a\n", "ReplacementContent": "b\n"}]}),
            json!("*** Begin Patch\n*** Update File: x.py\n@@\n kept\n-a\n+b\n*** End Patch"),
            json!({"content": "------- SEARCH\na\n=======\nb\n+++++++ REPLACE"}),
            json!({"diff": "<<<<<<< SEARCH\n:start_line:4\n-------\na\n=======\nb\n>>>>>>> REPLACE"}),
        ] {
            let expected = Edit { path: "x.py".into(), old: "a\n".into(), new: "b\n".into() };
            assert_eq!(in_input("x.py", &input), [expected], "{input}");
        }
    }
}
