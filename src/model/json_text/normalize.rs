//! Writes a value in the form of a [`Json`](super::Json) while it is being parsed.

use std::borrow::Cow;
use std::fmt;

use serde::de::{DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde::{Deserializer, Serialize};

use super::string_end;

/// Appends the next value to the buffer.
pub(super) struct Append<'a>(pub &'a mut Vec<u8>);

impl<'de> DeserializeSeed<'de> for Append<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

macro_rules! visit_scalars {
    ($($method:ident: $type:ty),*) => {$(
        fn $method<E>(self, value: $type) -> Result<(), E> {
            push_scalar(self.0, &value);
            Ok(())
        }
    )*};
}

impl<'de> Visitor<'de> for Append<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    visit_scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn visit_unit<E>(self) -> Result<(), E> {
        push_scalar(self.0, &());
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        self.0.push(b'[');
        while items.next_element_seed(Append(self.0))?.is_some() {
            self.0.push(b',');
        }
        close(self.0, b']');
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<(), A::Error> {
        self.0.push(b'{');
        let (mut starts, mut start) = (Vec::new(), self.0.len());
        while fields.next_key_seed(Append(self.0))?.is_some() {
            self.0.push(b':');
            fields.next_value_seed(Append(self.0))?;
            self.0.push(b',');
            starts.push(std::mem::replace(&mut start, self.0.len()));
        }
        sort_fields(self.0, &starts);
        close(self.0, b'}');
        Ok(())
    }
}

pub(super) fn push_scalar(json: &mut Vec<u8>, value: &(impl Serialize + ?Sized)) {
    serde_json::to_writer(json, value).expect("a scalar can always be written to memory");
}

/// Ends an array or object whose members are each followed by a comma.
pub(super) fn close(json: &mut Vec<u8>, bracket: u8) {
    json.pop_if(|last| *last == b',');
    json.push(bracket);
}

/// Sorts the fields at the end of `json` by name, and keeps the last one of each name. A field begins
/// at each of `starts`, and ends with a comma.
pub(super) fn sort_fields(json: &mut Vec<u8>, starts: &[usize]) {
    let field = |index: usize| &json[starts[index]..starts.get(index + 1).copied().unwrap_or(json.len())];
    let name = |index: usize| name_of(field(index));
    if (1..starts.len()).all(|index| name(index - 1) < name(index)) {
        return;
    }
    let mut order: Vec<usize> = (0..starts.len()).collect();
    order.sort_unstable_by(|&one, &other| name(one).cmp(&name(other)).then(other.cmp(&one)));
    order.dedup_by(|one, other| name(*one) == name(*other));
    let mut sorted: Vec<u8> = Vec::with_capacity(json.len() - starts[0]);
    order.into_iter().for_each(|index| sorted.extend(field(index)));
    json.truncate(starts[0]);
    json.extend(sorted);
}

/// The decoded name of a field. Escapes would sort differently from the characters that they stand for.
fn name_of(field: &[u8]) -> Cow<'_, [u8]> {
    let quoted = &field[..string_end(field, 0)];
    match quoted.contains(&b'\\') {
        true => serde_json::from_slice::<String>(quoted).unwrap_or_default().into_bytes().into(),
        false => quoted[1..quoted.len() - 1].into(),
    }
}
