//! JSON that comes inside a string, as tools' inputs often do.

use serde::de::DeserializeOwned;

use super::Lenient;
use crate::model::{Json, JsonRef, within_limits, without_lone_surrogates};

/// Parses the JSON, with the same repairs as for the enclosing line.
pub(crate) fn embedded<T: DeserializeOwned>(json: &str) -> Option<T> {
    match serde_json::from_str(json) {
        Err(error) if error.is_syntax() => serde_json::from_str(repaired(json)?.text()).ok(),
        value => value.ok(),
    }
}

/// The whole number that a value is, however it is written.
pub(crate) fn number_in(value: JsonRef) -> Option<i64> {
    embedded::<Lenient<i64>>(Json::from(value).text())?.0
}

/// Parses the text as JSON, or else returns it as a string.
pub(crate) fn json_or_text(text: &str) -> Json {
    parse(text).unwrap_or_else(|| Json::string(text))
}

/// Parses one argument as JSON, or else returns it as a string.
pub(crate) fn argument(text: &str) -> Json {
    // The brackets add the nesting level of the enclosing input, which must stay within serde_json's
    // depth limit.
    let sole_item = |list: Json| {
        let mut items = list.root().items()?;
        items.next().filter(|_| items.next().is_none()).map(Json::from)
    };
    parse(&format!("[{text}]")).and_then(sole_item).unwrap_or_else(|| Json::string(text))
}

/// Unlike [`embedded`], this parses each number only once. A second time could change its last digit.
fn parse(json: &str) -> Option<Json> {
    match serde_json::from_str(json) {
        Err(error) if error.is_syntax() => repaired(json),
        value => value.ok(),
    }
}

fn repaired(json: &str) -> Option<Json> {
    within_limits(&without_lone_surrogates(json.into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_argument_of_any_depth_can_be_read_back() {
        for depth in 120..135 {
            let input = Json::object([("a", argument(&("[".repeat(depth) + &"]".repeat(depth))))]);
            assert_eq!(serde_json::from_str::<Json>(input.text()).unwrap(), input);
        }
    }
}
