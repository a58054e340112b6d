//! Fields that may be missing, null or of an unexpected type without making their line fail.

use std::borrow::Cow;
use std::fmt;
use std::iter::empty;
use std::marker::PhantomData;
use std::ops::Deref;

use jiff::Timestamp;
use serde::de::value::{
    BorrowedStrDeserializer, MapAccessDeserializer, MapDeserializer, SeqAccessDeserializer, SeqDeserializer,
};
use serde::de::{Error, IgnoredAny, IntoDeserializer, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

/// `None` unless the field is there and is a `T`. It needs no `#[serde(default)]`.
///
/// It reads in one pass and cannot backtrack, so every field within `T` must also accept any value:
/// `Lenient`, `Time`, `Content`, `Option<&RawValue>` or `Option<Json>`.
///
/// The number 220 may also be written `220.0` or `"220"`, as some tools do when they rewrite a file.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Lenient<T>(pub Option<T>);

impl<T> Default for Lenient<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T> Deref for Lenient<T> {
    type Target = Option<T>;

    fn deref(&self) -> &Option<T> {
        &self.0
    }
}

impl<T: Deref<Target = str>> Lenient<T> {
    /// The text, unless it is empty.
    pub fn text(&self) -> Option<&str> {
        self.0.as_deref().filter(|text| !text.is_empty())
    }

    /// The text, unless it is empty.
    pub fn owned(&self) -> Option<String> {
        self.text().map(str::to_owned)
    }

    pub fn or_empty(&self) -> &str {
        self.0.as_deref().unwrap_or_default()
    }
}

impl Lenient<bool> {
    pub fn is_true(self) -> bool {
        self.0 == Some(true)
    }
}

impl<T> Lenient<Vec<Lenient<T>>> {
    /// The elements that are a `T`.
    pub fn items(&self) -> impl Iterator<Item = &T> {
        self.0.iter().flatten().filter_map(|item| item.0.as_ref())
    }

    pub fn into_items(self) -> impl Iterator<Item = T> {
        self.0.into_iter().flatten().filter_map(|item| item.0)
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Lenient<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_option(LenientVisitor(PhantomData)).map(Self)
    }
}

struct LenientVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> LenientVisitor<T> {
    #[cold]
    fn number_in<E: Error>(self, text: &str) -> Result<Option<T>, E> {
        text.parse().map_or(Ok(None), |number| self.visit_f64(number))
    }
}

macro_rules! visit_scalars {
    ($($method:ident: $type:ty),*) => {$(
        fn $method<E: Error>(self, value: $type) -> Result<Option<T>, E> {
            Ok(T::deserialize(IntoDeserializer::<E>::into_deserializer(value)).ok())
        }
    )*};
}

impl<'de, T: Deserialize<'de>> Visitor<'de> for LenientVisitor<T> {
    type Value = Option<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    visit_scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64);

    fn visit_f64<E: Error>(self, value: f64) -> Result<Option<T>, E> {
        match T::deserialize(IntoDeserializer::<E>::into_deserializer(value)) {
            Err(_) if value.fract() == 0.0 && value.abs() < i64::MAX as f64 => self.visit_i64(value as i64),
            read => Ok(read.ok()),
        }
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Option<T>, E> {
        T::deserialize(IntoDeserializer::<E>::into_deserializer(text)).map(Some).or_else(|_| self.number_in(text))
    }

    fn visit_borrowed_str<E: Error>(self, text: &'de str) -> Result<Option<T>, E> {
        T::deserialize(BorrowedStrDeserializer::<E>::new(text)).map(Some).or_else(|_| self.number_in(text))
    }

    fn visit_none<E>(self) -> Result<Option<T>, E> {
        Ok(None)
    }

    fn visit_some<D: Deserializer<'de>>(self, deserializer: D) -> Result<Option<T>, D::Error> {
        deserializer.deserialize_any(self)
    }

    // If `T` accepts an empty array or object, the type was right and something inside failed, such as
    // a number out of range. That error is returned, since ignoring it would silently drop the rest of
    // the value.

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<Option<T>, A::Error> {
        let nothing = SeqDeserializer::<_, A::Error>::new(empty::<()>());
        match T::deserialize(SeqAccessDeserializer::new(&mut seq)) {
            Err(error) if T::deserialize(SeqAccessDeserializer::new(nothing)).is_ok() => Err(error),
            value => IgnoredAny.visit_seq(seq).map(|_| value.ok()),
        }
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Option<T>, A::Error> {
        let nothing = MapDeserializer::<_, A::Error>::new(empty::<((), ())>());
        match T::deserialize(MapAccessDeserializer::new(&mut map)) {
            Ok(value) => Ok(Some(value)),
            Err(error) if T::deserialize(MapAccessDeserializer::new(nothing)).is_ok() => Err(error),
            Err(_) => IgnoredAny.visit_map(map).map(|_| None),
        }
    }
}

/// A string that borrows from the line unless it holds escapes. A plain `Cow` in an `Option` copies.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(transparent)]
pub(crate) struct Str<'a>(#[serde(borrow)] pub Cow<'a, str>);

impl Deref for Str<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl From<Str<'_>> for String {
    fn from(text: Str<'_>) -> Self {
        text.0.into_owned()
    }
}

/// RFC 3339 text, or milliseconds or seconds since the epoch. Anything else is `None`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Time(pub Option<Timestamp>);

impl Time {
    fn from_number(number: f64) -> Self {
        // Numbers in this range are seconds. As milliseconds they would be before 1974.
        let millis = if (1e9..1e11).contains(&number) { (number * 1000.0).round() } else { number };
        Self(Timestamp::from_millisecond(millis as i64).ok().filter(|_| millis.is_finite()))
    }

    pub fn millis(self) -> Option<i64> {
        self.0.map(|at| at.as_millisecond())
    }

    /// The time as a part of a key, independent of its format in the file.
    pub fn key_part(self) -> String {
        self.millis().map(|millis| millis.to_string()).unwrap_or_default()
    }
}

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Lenient::<WellTyped>::deserialize(deserializer)?.0.map_or(Self(None), |time| time.0))
    }
}

struct WellTyped(Time);

impl<'de> Deserialize<'de> for WellTyped {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(TimeVisitor).map(Self)
    }
}

struct TimeVisitor;

impl Visitor<'_> for TimeVisitor {
    type Value = Time;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a time")
    }

    fn visit_str<E>(self, text: &str) -> Result<Time, E> {
        Ok(text.parse().map(Some).map(Time).or_else(|_| text.parse().map(Time::from_number)).unwrap_or_default())
    }

    fn visit_u64<E>(self, number: u64) -> Result<Time, E> {
        Ok(Time::from_number(number as f64))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Time, E> {
        Ok(Time::from_number(number))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, Default, Deserialize, PartialEq)]
    struct Line<'a> {
        #[serde(borrow)]
        name: Lenient<Str<'a>>,
        count: Lenient<u32>,
        inner: Lenient<Box<Line<'a>>>,
        at: Time,
    }

    fn line(text: &str) -> Line<'_> {
        serde_json::from_str(text).unwrap()
    }

    #[test]
    fn a_field_of_another_type_does_not_affect_the_others() {
        for odd in ["null", "true", "-1", r#"{"a":[1,{}]}"#, r#"[[1],{"a":2}]"#] {
            let text = format!(r#"{{"name":{odd},"at":{odd},"inner":{{"count":{odd}}},"count":7}}"#);
            let inner = Lenient(Some(Box::default()));
            assert_eq!(line(&text), Line { count: Lenient(Some(7)), inner, ..Line::default() });
        }
    }

    #[test]
    fn broken_json_is_still_an_error() {
        for text in
            [r#"{"inner":{"name":"a"#, r#"{"name":[1,}"#, r#"{"inner":{"name":"\q"}}"#, r#"{"inner":{"count":1e999}}"#]
        {
            assert!(serde_json::from_str::<Line>(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_whole_number_counts_however_it_is_written() {
        let count = |written: &str| line(&format!(r#"{{"count":{written}}}"#)).count.0;
        assert_eq!(["7", "7.0", "0.7e1", r#""7""#, r#""7.0""#, r#""\u0037""#].map(count), [Some(7); 6]);
        assert_eq!(["7.5", "1e30", r#""7.5""#, r#""-7""#, r#""""#, r#""inf""#, r#""NaN""#].map(count), [None; 7]);
    }

    #[test]
    fn plain_strings_are_borrowed() {
        assert!(matches!(line(r#"{"name":"a"}"#).name.0, Some(Str(Cow::Borrowed("a")))));
        assert_eq!(line(r#"{"name":"a\n"}"#).name.text(), Some("a\n"));
    }

    #[test]
    fn a_time_is_text_or_a_number() {
        assert_eq!(line(r#"{"at":"1970-01-01T01:00:01.5+01:00"}"#).at.millis(), Some(1500));
        assert_eq!(line(r#"{"at":1500}"#).at.millis(), Some(1500));
        assert_eq!(line(r#"{"at":"1500"}"#).at.millis(), Some(1500));
        assert_eq!(line(r#"{"at":1772460001.25}"#).at, line(r#"{"at":1772460001250}"#).at);
        assert_eq!(line(r#"{"at":"NaN"}"#).at.millis(), None);
        assert_eq!(line(r#"{"at":"soon"}"#).at.millis(), None);
        assert_eq!(line(r#"{"at":1e300}"#).at.millis(), None);
    }
}
