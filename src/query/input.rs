//! A tool call's input as text, with its strings decoded, so that code reads as it was written.

use serde_json::Value;

/// Formats each argument with its name, starting on a new line.
pub(crate) fn readable_input(input: &str) -> String {
    let plain = |value: Value| if let Value::String(text) = value { text } else { value.to_string() };
    match serde_json::from_str(input) {
        Ok(Value::Object(arguments)) => {
            let argument = |(name, value): (String, String)| {
                format!("{name}:{}{value}\n", if value.contains('\n') { '\n' } else { ' ' })
            };
            arguments.into_iter().map(|(name, value)| argument((name, plain(value)))).collect()
        }
        Ok(other) => plain(other),
        Err(_) => input.to_owned(),
    }
}

/// The searchable text of an input, with each value starting on a new line. Argument names come from the tool
/// and are left out. Keys inside an argument may be data, so they are kept.
pub(super) fn values_of(input: &str) -> String {
    fn collect(value: &Value, is_nested: bool, into: &mut String) {
        match value {
            Value::Null => {}
            Value::String(text) => into.extend([text, "\n"]),
            Value::Array(items) => items.iter().for_each(|item| collect(item, true, into)),
            Value::Object(fields) => {
                for (name, field) in fields {
                    if is_nested {
                        into.extend([name, "\n"]);
                    }
                    collect(field, true, into);
                }
            }
            scalar => into.extend([&scalar.to_string(), "\n"]),
        }
    }
    let Ok(parsed) = serde_json::from_str(input) else { return input.to_owned() };
    let mut values = String::new();
    collect(&parsed, false, &mut values);
    values
}
