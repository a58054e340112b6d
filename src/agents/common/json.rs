//! JSON that comes inside a string, as tools' inputs often do.

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::model::{within_limits, without_lone_surrogates};

/// Mends the JSON if need be, as was done for the line around it.
pub(crate) fn embedded<T: DeserializeOwned>(json: &str) -> Option<T> {
    match serde_json::from_str(json) {
        Err(error) if error.is_syntax() => T::deserialize(within_limits(&without_lone_surrogates(json.into()))?).ok(),
        value => value.ok(),
    }
}

/// What is not JSON stays text.
pub(crate) fn json_or_text(text: &str) -> Value {
    embedded(text).unwrap_or_else(|| text.into())
}

/// The value of one argument, or else its text.
pub(crate) fn argument(text: &str) -> Value {
    // The brackets stand for the input around it, which must not get too deep to be read back.
    embedded(&format!("[{text}]")).map_or_else(|| text.into(), |[value]: [Value; 1]| value)
}

/// An input as text that does not depend on how its file spelled it, for use in a key.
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
