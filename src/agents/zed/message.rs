//! A thread's messages, in the current format and in that of versions 0.1 and 0.2.

use std::collections::HashMap;

use serde::Deserialize;

use crate::agents::common::{Lenient, Media, Str, join, path_in_uri};
use crate::model::{Json, JsonRef};

/// The current format has one of the first three fields, and the old one has the others.
#[derive(Deserialize)]
pub(super) struct Message<'a> {
    #[serde(borrow, rename = "User")]
    pub user: Lenient<Body<'a>>,
    #[serde(rename = "Agent")]
    pub agent: Lenient<Body<'a>>,
    #[serde(rename = "Compaction")]
    pub compaction: Option<Json>,
    pub role: Lenient<Str<'a>>,
    pub is_hidden: Lenient<bool>,
    segments: Lenient<Vec<Lenient<Segment<'a>>>>,
    pub tool_uses: Lenient<Vec<Lenient<ToolUse>>>,
    pub tool_results: Lenient<Vec<Lenient<ToolResult>>>,
}

#[derive(Deserialize)]
pub(super) struct Body<'a> {
    #[serde(borrow)]
    content: Lenient<Vec<Lenient<Piece<'a>>>>,
    pub tool_results: Lenient<HashMap<String, Lenient<ToolResult>>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Piece<'a> {
    #[serde(borrow)]
    text: Lenient<Str<'a>>,
    thinking: Lenient<Segment<'a>>,
    mention: Lenient<Mention>,
    image: Lenient<Image<'a>>,
    tool_use: Lenient<ToolUse>,
}

#[derive(Deserialize)]
struct Segment<'a> {
    #[serde(borrow, rename = "type")]
    kind: Lenient<Str<'a>>,
    text: Lenient<Str<'a>>,
}

#[derive(Deserialize)]
struct Mention {
    uri: Option<Json>,
}

#[derive(Deserialize)]
struct Image<'a> {
    #[serde(borrow)]
    source: Lenient<Str<'a>>,
}

#[derive(Deserialize)]
pub(super) struct ToolUse {
    pub id: Lenient<String>,
    pub name: Lenient<String>,
    input: Option<Json>,
}

#[derive(Deserialize)]
pub(super) struct ToolResult {
    pub tool_use_id: Lenient<String>,
    pub tool_name: Lenient<String>,
    pub is_error: Lenient<bool>,
    content: Option<Json>,
}

impl Message<'_> {
    pub fn segments(&self, kind: &str) -> String {
        join(self.segments.items().filter(|it| it.kind.or_empty() == kind).map(|it| it.text.or_empty()))
    }
}

impl Body<'_> {
    /// A mention stands in mid-sentence. Its content is left out, since the person did not type it.
    pub fn typed(&self) -> String {
        let image = |image: &Image| Media::inline(&Lenient(Some(Str("image/png".into()))), &image.source).placeholder();
        let piece = |piece: &Piece| {
            (piece.text.owned())
                .or_else(|| Some(format!("@{}", piece.mention.as_ref()?.name()?)))
                .or_else(|| image(piece.image.as_ref()?))
        };
        self.content.items().filter_map(piece).collect()
    }

    pub fn text(&self) -> String {
        join(self.content.items().map(|piece| piece.text.or_empty()))
    }

    pub fn thinking(&self) -> String {
        join(self.content.items().filter_map(|piece| piece.thinking.as_ref()?.text.text()))
    }

    pub fn tool_uses(&self) -> impl Iterator<Item = &ToolUse> {
        self.content.items().filter_map(|piece| piece.tool_use.as_ref())
    }
}

impl Mention {
    fn name(&self) -> Option<String> {
        let uri = self.uri.as_ref()?;
        if let Some(uri) = uri.as_str() {
            return Some(path_in_uri(&uri));
        }
        let (_, fields) = uri.root().fields()?.next()?;
        ["name", "abs_path", "url"].iter().find_map(|name| fields.get(name).as_str()).map(String::from)
    }
}

impl ToolUse {
    /// Newer threads wrap the input together with its type.
    pub fn input(&self) -> Option<Json> {
        let input = self.input.as_ref()?;
        let is_wrapped =
            matches!(input.get("type").as_str().as_deref(), Some("json" | "text")) && !input.get("value").is_null();
        Some(if is_wrapped { input.get("value").into() } else { input.clone() })
    }
}

impl ToolResult {
    /// The content is a string, one piece, or a list of pieces.
    pub fn text(&self) -> Option<String> {
        let content = self.content.as_ref()?.root();
        let piece = |piece: JsonRef| {
            let text = piece.as_str().or_else(|| piece.get("Text").as_str()).map(String::from);
            text.or_else(|| (!piece.get("Image").is_null()).then(|| "[image]".to_owned()))
        };
        content.items().map(|pieces| join(pieces.filter_map(piece))).or_else(|| piece(content))
    }
}
