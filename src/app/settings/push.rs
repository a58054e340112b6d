//! The `[push]` section.

use serde::de::value::MapAccessDeserializer;
use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::{List, ProjectGlob};

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct PushSettings {
    pub url: Option<Url>,
    pub schema: SchemaName,
    pub name: Option<PersonName>,
    pub counts_only: bool,
    pub mask_secrets: bool,
    pub include_projects: List<ProjectGlob>,
    pub exclude_projects: List<ProjectGlob>,
}

impl Default for PushSettings {
    fn default() -> Self {
        Self {
            url: None,
            schema: SchemaName("wakelog".to_owned()),
            name: None,
            counts_only: false,
            mask_secrets: true,
            include_projects: List::default(),
            exclude_projects: List::default(),
        }
    }
}

impl PushSettings {
    /// Parses the section by hand, because serde's own error for `push = "postgres://…"` would quote the password.
    pub(super) fn read<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Section;

        impl<'de> Visitor<'de> for Section {
            type Value = PushSettings;

            fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                f.write_str("a [push] section")
            }

            fn visit_str<E: Error>(self, _: &str) -> Result<PushSettings, E> {
                Err(E::custom("the URL goes in a [push] section, as url = \"…\""))
            }

            fn visit_map<A: MapAccess<'de>>(self, keys: A) -> Result<PushSettings, A::Error> {
                PushSettings::deserialize(MapAccessDeserializer::new(keys))
            }
        }

        deserializer.deserialize_any(Section)
    }
}

/// The server's URL. `Debug` hides it, because it may hold a password.
#[derive(Clone, Deserialize)]
pub(crate) struct Url(pub String);

impl std::fmt::Debug for Url {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Url(..)")
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct SchemaName(pub String);

impl TryFrom<String> for SchemaName {
    type Error = &'static str;

    /// PostgreSQL silently truncates a name of more than 63 bytes.
    fn try_from(name: String) -> Result<Self, Self::Error> {
        if (1..=63).contains(&name.len()) && !name.contains(char::is_control) {
            Ok(Self(name))
        } else {
            Err("expected the name of a schema, of 1 to 63 bytes")
        }
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct PersonName(pub String);

impl TryFrom<String> for PersonName {
    type Error = &'static str;

    /// The server puts the role in parentheses after a name that two people have.
    fn try_from(name: String) -> Result<Self, Self::Error> {
        let name = name.trim();
        let is_valid =
            (1..=100).contains(&name.len()) && !name.contains(|it: char| it.is_control() || "()".contains(it));
        is_valid.then(|| Self(name.to_owned())).ok_or("expected a name of 1 to 100 bytes, without parentheses")
    }
}
