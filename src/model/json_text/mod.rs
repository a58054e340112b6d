//! A JSON value that is kept as text, such as a tool's input.
//!
//! A tree of `serde_json::Value`s can take 80 times the memory of its text.

mod normalize;

use std::borrow::Cow;
use std::ops::Range;

use serde::de::DeserializeSeed;
use serde::{Deserialize, Deserializer};

use self::normalize::{Append, push_scalar, sort_fields};

const NULL: &str = "null";

/// Valid JSON with sorted keys and no whitespace, exactly as a `serde_json::Value` prints. Keys and
/// digests are made from this text, so its form must never change.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Json(String);

/// A value within a [`Json`].
#[derive(Clone, Copy)]
pub(crate) struct JsonRef<'a>(&'a str);

impl Json {
    pub fn string(text: &str) -> Self {
        let mut json = Vec::with_capacity(text.len() + 2);
        push_scalar(&mut json, text);
        Self::from_bytes(json)
    }

    pub fn array(items: impl IntoIterator<Item = Self>) -> Self {
        let mut json = "[".to_owned();
        for item in items {
            json.extend([if json.len() > 1 { "," } else { "" }, &item.0]);
        }
        Self(json + "]")
    }

    /// Of several fields with one name, the last is kept.
    pub fn object(fields: impl IntoIterator<Item = (impl AsRef<str>, Self)>) -> Self {
        let (mut json, mut starts) = (vec![b'{'], Vec::new());
        for (name, value) in fields {
            starts.push(json.len());
            push_scalar(&mut json, name.as_ref());
            json.push(b':');
            json.extend(value.0.as_bytes());
            json.push(b',');
        }
        sort_fields(&mut json, &starts);
        normalize::close(&mut json, b'}');
        Self::from_bytes(json)
    }

    pub fn empty_object() -> Self {
        Self("{}".to_owned())
    }

    fn from_bytes(json: Vec<u8>) -> Self {
        Self(String::from_utf8(json).expect("serde_json writes UTF-8"))
    }

    pub fn text(&self) -> &str {
        &self.0
    }

    pub fn into_text(self) -> String {
        self.0
    }

    pub fn root(&self) -> JsonRef<'_> {
        JsonRef(&self.0)
    }

    pub fn get(&self, name: &str) -> JsonRef<'_> {
        self.root().get(name)
    }

    pub fn as_str(&self) -> Option<Cow<'_, str>> {
        self.root().as_str()
    }

    /// Changes every string value at any depth. The names of fields stay.
    pub fn map_strings(&self, change: impl Fn(String) -> String) -> Self {
        let (mut json, mut copied) = (Vec::new(), 0);
        for range in string_ranges(&self.0) {
            json.extend(&self.0.as_bytes()[copied..range.start]);
            copied = range.end;
            push_scalar(&mut json, &change(JsonRef(&self.0[range]).as_str().unwrap_or_default().into_owned()));
        }
        json.extend(&self.0.as_bytes()[copied..]);
        Self::from_bytes(json)
    }
}

impl Default for Json {
    fn default() -> Self {
        Self(NULL.to_owned())
    }
}

impl From<JsonRef<'_>> for Json {
    fn from(value: JsonRef) -> Self {
        Self(value.0.to_owned())
    }
}

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut json = Vec::new();
        Append(&mut json).deserialize(deserializer)?;
        Ok(Self::from_bytes(json))
    }
}

impl<'a> JsonRef<'a> {
    /// The field of an object, or null if there is none.
    pub fn get(self, name: &str) -> Self {
        self.fields().into_iter().flatten().find(|(other, _)| other == name).map_or(Self(NULL), |(_, value)| value)
    }

    pub fn as_str(self) -> Option<Cow<'a, str>> {
        let inside = self.0.strip_prefix('"')?.strip_suffix('"')?;
        if inside.contains('\\') { serde_json::from_str(self.0).ok().map(Cow::Owned) } else { Some(inside.into()) }
    }

    pub fn is_null(self) -> bool {
        self.0 == NULL
    }

    pub fn is_true(self) -> bool {
        self.0 == "true"
    }

    /// `None` unless this is an array.
    pub fn items(self) -> Option<impl Iterator<Item = Self>> {
        Some(members(self.0.strip_prefix('[')?.strip_suffix(']')?).map(Self))
    }

    /// `None` unless this is an object.
    pub fn fields(self) -> Option<impl Iterator<Item = (Cow<'a, str>, Self)>> {
        Some(members(self.0.strip_prefix('{')?.strip_suffix('}')?).filter_map(|field| {
            let (name, value) = field.split_at(string_end(field.as_bytes(), 0));
            Some((Self(name).as_str()?, Self(value.strip_prefix(':')?)))
        }))
    }
}

/// The decoded string values in the text of a [`Json`], at any depth.
pub(crate) fn strings_in(json: &str) -> impl Iterator<Item = Cow<'_, str>> {
    string_ranges(json).filter_map(|range| JsonRef(&json[range]).as_str())
}

fn string_ranges(json: &str) -> impl Iterator<Item = Range<usize>> {
    let (json, mut end) = (json.as_bytes(), 0);
    let strings = std::iter::from_fn(move || {
        let start = end + memchr::memchr(b'"', &json[end..])?;
        end = string_end(json, start);
        Some(start..end)
    });
    strings.filter(|string| json.get(string.end) != Some(&b':'))
}

/// The offset after the string whose opening quote is at `start`.
fn string_end(json: &[u8], start: usize) -> usize {
    let mut at = start + 1;
    while let Some(found) = json.get(at..).and_then(|rest| memchr::memchr2(b'"', b'\\', rest)) {
        if json[at + found] == b'"' {
            return at + found + 1;
        }
        at += found + 2;
    }
    json.len()
}

/// Splits the inside of an array or object at its own commas.
fn members(mut rest: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let (mut at, mut depth) = (0, 0);
        while let Some(byte) = rest.as_bytes().get(at) {
            match byte {
                b',' if depth == 0 => break,
                b'"' => at = string_end(rest.as_bytes(), at) - 1,
                b'[' | b'{' => depth += 1,
                b']' | b'}' => depth -= 1,
                _ => {}
            }
            at += 1;
        }
        let member = &rest[..at];
        rest = rest.get(at + 1..).unwrap_or_default();
        (at > 0).then_some(member)
    })
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;
    use serde_json::Value;

    use super::*;

    fn random_json(rng: &mut Rng, depth: u8) -> String {
        const STRINGS: [&str; 11] =
            ["", "a", r"\u0061", "a!", "a b", r#"a\""#, r"a\\", r"\n", "é", r"\ud83c\udf5e\/", "],:{"];
        const SCALARS: [&str; 9] =
            ["null", "true", "-0", "1.0", "1E2", "-7", "18446744073709551616", "0.30000000000000004441", "2.5e-300"];
        let string = |rng: &mut Rng| format!("\"{}\"", STRINGS[rng.usize(..STRINGS.len())]);
        let count = rng.usize(..6);
        match rng.u8(..if depth == 0 { 2 } else { 5 }) {
            0 => string(rng),
            1 => SCALARS[rng.usize(..SCALARS.len())].to_owned(),
            2 => format!("[ {}]", (0..count).map(|_| random_json(rng, depth - 1)).collect::<Vec<_>>().join(" ,")),
            _ => {
                let fields = (0..count).map(|_| format!("{} : {}", string(rng), random_json(rng, depth - 1)));
                format!("{{{} }}", fields.collect::<Vec<_>>().join(", "))
            }
        }
    }

    fn strings_of(value: &Value) -> Vec<String> {
        match value {
            Value::String(text) => vec![text.clone()],
            Value::Array(items) => items.iter().flat_map(strings_of).collect(),
            Value::Object(fields) => fields.values().flat_map(strings_of).collect(),
            _ => Vec::new(),
        }
    }

    fn rebuilt(value: JsonRef) -> Json {
        match (value.items(), value.fields()) {
            (Some(items), _) => Json::array(items.map(rebuilt)),
            (_, Some(fields)) => Json::object(fields.map(|(name, _)| (name.clone(), rebuilt(value.get(&name))))),
            _ => value.into(),
        }
    }

    #[test]
    fn the_text_and_the_strings_are_those_of_a_parsed_value() {
        for seed in 0..2000 {
            let written = random_json(&mut Rng::with_seed(seed), 3);
            let json: Json = serde_json::from_str(&written).unwrap();
            let value: Value = serde_json::from_str(&written).unwrap();
            assert_eq!(json.text(), value.to_string(), "{written}");
            assert_eq!(rebuilt(json.root()), json);

            let marked = json.map_strings(|text| text + "\"");
            let expected: Vec<_> = strings_of(&value).into_iter().map(|text| text + "\"").collect();
            assert_eq!(strings_in(marked.text()).collect::<Vec<_>>(), expected, "{written}");
            assert_eq!(marked.map_strings(|text| text[..text.len() - 1].to_owned()), json);
        }
    }
}
