//! Offers schemas that the strictest clients accept, and accepts the arguments that the loosest models send.

use rmcp::model::JsonObject;
use serde_json::Value;

/// Removes two things that schemars adds. Ajv warns of a format such as `uint`, and Gemini refuses a list of types.
pub(super) fn simplify(schema: &mut JsonObject) {
    schema.remove("$schema");
    for property in
        schema.get_mut("properties").and_then(Value::as_object_mut).into_iter().flat_map(JsonObject::values_mut)
    {
        let Some(property) = property.as_object_mut() else { continue };
        property.retain(|keyword, value| keyword != "format" && keyword != "nullable" && !value.is_null());
        if let Some(Value::Array(values)) = property.get_mut("enum") {
            values.retain(|value| !value.is_null());
        }
        if let Some(Value::Array(types)) = property.get("type")
            && let Some(only) = types.iter().find(|&name| name != "null").cloned()
        {
            property.insert("type".to_owned(), only);
        }
    }
}

/// Drops optional arguments that are blank, because some models fill in every one, and converts `"5"`, `5.0` and
/// `"true"` to the type that the schema gives.
pub(super) fn normalize(arguments: &mut JsonObject, schema: &JsonObject) {
    let is_required = |name: &str| {
        schema.get("required").and_then(Value::as_array).is_some_and(|all| all.iter().any(|it| it == name))
    };
    arguments.retain(|name, value| {
        is_required(name) || !(value.is_null() || value.as_str().is_some_and(|text| text.trim().is_empty()))
    });
    for (name, value) in arguments {
        let expected = schema.get("properties").and_then(|properties| properties[name]["type"].as_str());
        let text = value.as_str().map(str::trim);
        let converted = match expected {
            Some("integer") if !value.is_u64() => {
                let number = value.as_f64().or_else(|| text?.parse().ok());
                number.filter(|number| *number >= 0.0 && number.fract() == 0.0).map(|number| Value::from(number as u64))
            }
            Some("boolean") => text.and_then(|text| text.to_lowercase().parse::<bool>().ok()).map(Value::from),
            Some("string") if value.is_number() => Some(value.to_string().into()),
            _ => None,
        };
        if let Some(converted) = converted {
            *value = converted;
        }
    }
}
