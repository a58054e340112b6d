//! Content that is a string or an array of blocks, and the placeholders that stand for media.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use serde::de::{SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::{Lenient, Str};
use crate::model::MediaId;

/// A string, or an array of blocks of type `B`. Any other value gives an empty array.
#[derive(Debug)]
pub(crate) enum Content<'a, B> {
    Text(Str<'a>),
    Blocks(Vec<B>),
}

/// Content that is only needed as text.
pub(crate) type Prose<'a> = Content<'a, Block<'a>>;

impl<B> Default for Content<'_, B> {
    fn default() -> Self {
        Self::Blocks(Vec::new())
    }
}

impl<B> Content<'_, B> {
    /// The text, if the content is a string.
    pub fn plain(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    pub fn blocks(&self) -> &[B] {
        match self {
            Self::Text(_) => &[],
            Self::Blocks(blocks) => blocks,
        }
    }
}

impl Prose<'_> {
    /// Joins the blocks with newlines, with placeholders for media.
    pub fn into_text(self) -> String {
        match self {
            Self::Text(text) => text.into(),
            Self::Blocks(blocks) => join(blocks.into_iter().filter_map(Block::into_text)),
        }
    }
}

impl<'de: 'a, 'a, B: Deserialize<'de>> Deserialize<'de> for Content<'a, B> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let content = Lenient::<WellTyped<B>>::deserialize(deserializer)?;
        Ok(content.0.map(|content| content.0).unwrap_or_default())
    }
}

struct WellTyped<'a, B>(Content<'a, B>);

impl<'de, B: Deserialize<'de>> Deserialize<'de> for WellTyped<'de, B> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ContentVisitor(PhantomData)).map(Self)
    }
}

struct ContentVisitor<B>(PhantomData<B>);

impl<'de, B: Deserialize<'de>> Visitor<'de> for ContentVisitor<B> {
    type Value = Content<'de, B>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("text or blocks")
    }

    fn visit_borrowed_str<E>(self, text: &'de str) -> Result<Self::Value, E> {
        Ok(Content::Text(Str(Cow::Borrowed(text))))
    }

    fn visit_str<E>(self, text: &str) -> Result<Self::Value, E> {
        Ok(Content::Text(Str(Cow::Owned(text.to_owned()))))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<Self::Value, A::Error> {
        // A block is a large struct, and most arrays have only one.
        let mut blocks = Vec::with_capacity(1);
        while let Some(Lenient(block)) = seq.next_element()? {
            blocks.extend(block);
        }
        Ok(Content::Blocks(blocks))
    }
}

/// A text or media block in any vendor's format.
#[derive(Debug, Deserialize)]
pub(crate) struct Block<'a> {
    #[serde(borrow)]
    pub text: Lenient<Str<'a>>,
    /// Anthropic's and Google's media.
    #[serde(alias = "inlineData")]
    source: Lenient<Media<'a>>,
    /// OpenAI's media.
    #[serde(alias = "file_data", alias = "uri")]
    image_url: Lenient<Address<'a>>,
    /// MCP's media.
    #[serde(rename = "mimeType")]
    mime_type: Lenient<Str<'a>>,
    data: Lenient<Str<'a>>,
    /// The name of a tool in the result of a tool search.
    tool_name: Lenient<Str<'a>>,
}

impl<'a> Block<'a> {
    pub fn into_text(self) -> Option<Cow<'a, str>> {
        if let Some(text) = self.text.0.or(self.tool_name.0) {
            return Some(text.0);
        }
        let own = Media {
            media_type: self.mime_type,
            data: self.data,
            url: Lenient(self.image_url.0.and_then(Address::into_url)),
        };
        self.source.0.unwrap_or(own).placeholder().map(Cow::Owned)
    }
}

/// A URL, which OpenAI's chat format has within an object.
#[derive(Debug, Deserialize)]
#[serde(untagged)]
enum Address<'a> {
    Plain(#[serde(borrow)] Str<'a>),
    Within { url: Lenient<Str<'a>> },
}

impl<'a> Address<'a> {
    fn into_url(self) -> Option<Str<'a>> {
        match self {
            Self::Plain(url) => Some(url),
            Self::Within { url } => url.0,
        }
    }
}

/// An image or a document: base64 `data`, or a `url` that may hold it.
#[derive(Debug, Default, Deserialize)]
pub(crate) struct Media<'a> {
    #[serde(borrow, alias = "mimeType", alias = "mediaType")]
    pub media_type: Lenient<Str<'a>>,
    pub data: Lenient<Str<'a>>,
    pub url: Lenient<Str<'a>>,
}

impl<'a> Media<'a> {
    /// For a block that has the media type and the data as its own fields.
    pub fn inline(media_type: &Lenient<Str<'a>>, data: &Lenient<Str<'a>>) -> Self {
        Self { media_type: media_type.clone(), data: data.clone(), url: Lenient(None) }
    }

    /// Such as `[image/png, 5120 bytes, 1f0c93ab]`. The bytes stay in the original.
    pub fn placeholder(&self) -> Option<String> {
        let media_type = self.media_type.text().unwrap_or("media");
        let (media_type, data) = match (self.data.text(), self.url.text()) {
            (Some(data), _) => (media_type, data),
            (None, url) => match url?.strip_prefix("data:").and_then(|url| url.split_once(',')) {
                Some((header, data)) => (header.split(';').next()?, data),
                None => return Some(format!("[{media_type}, {}]", url?)),
            },
        };
        let bytes = data.trim_end_matches('=').len() * 3 / 4;
        Some(format!("[{media_type}, {bytes} bytes, {}]", MediaId::of(data)))
    }
}

/// Joins the non-empty pieces with newlines. A single owned piece is not copied.
pub(crate) fn join<'a>(pieces: impl IntoIterator<Item = impl Into<Cow<'a, str>>>) -> String {
    let mut pieces = pieces.into_iter().map(Into::into).filter(|piece| !piece.is_empty());
    let first = pieces.next().unwrap_or_default().into_owned();
    pieces.fold(first, |text, piece| text + "\n" + &piece)
}

/// The text between the first `<tag>` and the next `</tag>`, or up to the end if the closing tag is
/// missing.
pub(crate) fn element<'a>(text: &'a str, tag: &str) -> Option<&'a str> {
    let (_, inside) = text.split_once(&format!("<{tag}>"))?;
    Some(inside.split_once(&format!("</{tag}>")).map_or(inside, |(inside, _)| inside).trim())
}

/// The quoted string that follows `label`.
pub(crate) fn string_after(text: &str, label: &str) -> Option<String> {
    let (_, rest) = text.split_once(label)?;
    String::deserialize(&mut serde_json::Deserializer::from_str(rest)).ok().filter(|it| !it.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(json: &str) -> String {
        serde_json::from_str::<Prose>(json).unwrap().into_text()
    }

    #[test]
    fn blocks_are_joined_and_invalid_ones_skipped() {
        assert_eq!(text(r#""plain""#), "plain");
        assert_eq!(text(r#"[{"text":"a"},7,null,{"type":"new"},{"text":"b"}]"#), "a\nb");
        assert_eq!(text(r#"{"text":"a"}"#), "");
    }

    #[test]
    fn every_image_format_gives_the_same_placeholder() {
        let expected = text(r#"[{"source":{"media_type":"image/png","data":"AAA/AA=="}}]"#);
        assert!(expected.starts_with("[image/png, 4 bytes, "), "{expected}");
        for json in [
            r#"[{"image_url":"data:image/png;base64,AAA\/AA=="}]"#,
            r#"[{"inlineData":{"mimeType":"image/png","data":"AAA/AA=="}}]"#,
            r#"[{"type":"image","mimeType":"image/png","data":"AAA/AA=="}]"#,
        ] {
            assert_eq!(text(json), expected);
        }
    }
}
