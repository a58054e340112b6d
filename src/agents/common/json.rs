//! JSON that comes inside a string, as tools' inputs often do.

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::model::{within_limits, without_lone_surrogates};

/// Parses the JSON, with the same repairs as for the enclosing line.
pub(crate) fn embedded<T: DeserializeOwned>(json: &str) -> Option<T> {
    match serde_json::from_str(json) {
        Err(error) if error.is_syntax() => T::deserialize(within_limits(&without_lone_surrogates(json.into()))?).ok(),
        value => value.ok(),
    }
}

/// Parses the text as JSON, or else returns it as a string.
pub(crate) fn json_or_text(text: &str) -> Value {
    embedded(text).unwrap_or_else(|| text.into())
}

/// Parses one argument as JSON, or else returns it as a string.
pub(crate) fn argument(text: &str) -> Value {
    // The brackets add the nesting level of the enclosing input, which must stay within serde_json's
    // depth limit.
    embedded(&format!("[{text}]")).map_or_else(|| text.into(), |[value]: [Value; 1]| value)
}

/// Serializes an input with sorted keys, so that a key made from it does not depend on the file's
/// formatting.
pub(crate) fn canonical(input: &Value) -> String {
    let mut sorted = input.clone();
    sorted.sort_all_objects();
    sorted.to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_argument_of_any_depth_can_be_read_back() {
        for depth in 120..135 {
            let input = serde_json::json!({"a": argument(&("[".repeat(depth) + &"]".repeat(depth)))});
            assert_eq!(serde_json::from_str::<Value>(&input.to_string()).unwrap(), input);
        }
    }
}
