//! Values that flags and settings share, each checked in one place.

use std::marker::PhantomData;
use std::str::FromStr;
use std::time::Duration;

use serde::de::value::SeqAccessDeserializer;
use serde::de::{IntoDeserializer, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use crate::model::ProjectSet;
use crate::sync::UnknownAgent;
use crate::watch::{self, Exclusions};

/// A list, or a single string that stands for a list of one.
#[derive(Clone, Debug)]
pub(crate) struct List<T>(pub Vec<T>);

impl<T> Default for List<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for List<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct OneOrMany<T>(PhantomData<T>);

        impl<'de, T: Deserialize<'de>> Visitor<'de> for OneOrMany<T> {
            type Value = Vec<T>;

            fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                f.write_str("a string or a list of strings")
            }

            fn visit_str<E: serde::de::Error>(self, one: &str) -> Result<Vec<T>, E> {
                T::deserialize(one.into_deserializer()).map(|one| vec![one])
            }

            fn visit_seq<A: SeqAccess<'de>>(self, many: A) -> Result<Vec<T>, A::Error> {
                Vec::deserialize(SeqAccessDeserializer::new(many))
            }
        }

        deserializer.deserialize_any(OneOrMany(PhantomData)).map(Self)
    }
}

/// Deserializes through `FromStr`, so that a setting and its flag share one check.
macro_rules! from_text {
    ($($name:ty),*) => {$(
        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }
    )*};
}

from_text!(AgentName, ExcludeGlob, ProjectGlob, ProjectName);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct AgentName(pub &'static str);

impl AgentName {
    pub fn all() -> impl Iterator<Item = &'static str> {
        crate::agents::ALL.iter().map(|agent| agent.name())
    }
}

impl FromStr for AgentName {
    type Err = UnknownAgent;

    fn from_str(name: &str) -> Result<Self, UnknownAgent> {
        UnknownAgent::check(&name.to_lowercase()).map(|agent| Self(agent.name()))
    }
}

#[derive(Clone, Debug)]
pub(crate) struct ExcludeGlob(pub String);

impl FromStr for ExcludeGlob {
    type Err = watch::Error;

    fn from_str(glob: &str) -> Result<Self, watch::Error> {
        Exclusions::new([glob]).map(|_| Self(glob.to_owned()))
    }
}

/// A project's name or folder, with wildcards.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct ProjectGlob(pub String);

impl FromStr for ProjectGlob {
    type Err = globset::Error;

    fn from_str(glob: &str) -> Result<Self, globset::Error> {
        ProjectSet::new(vec![glob.to_owned()]).map(|_| Self(glob.to_owned()))
    }
}

#[derive(Clone, Debug)]
pub(crate) struct ProjectName(pub String);

impl FromStr for ProjectName {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        // `--project` takes a value with a slash for a folder.
        if name.trim().is_empty() || name.contains(['/', '\\']) {
            return Err(r#"expected a name without a slash, as in "~/code/shop" = "store""#);
        }
        Ok(Self(name.to_owned()))
    }
}

/// A duration that is written as a bare number of some unit.
macro_rules! durations {
    ($($name:ident: $unit:literal of $seconds:literal, in $least:literal..=$most:literal;)*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub(crate) struct $name(pub Duration);

        impl $name {
            fn new(number: Option<f64>) -> Result<Self, String> {
                let number = number.filter(|number| ($least..=$most).contains(number));
                number.map(|number| Self(Duration::from_secs_f64(number * $seconds)))
                    .ok_or_else(|| format!("expected a number of {} from {} to {}, without a unit or quotes", $unit, $least, $most))
            }
        }

        impl FromStr for $name {
            type Err = String;

            fn from_str(number: &str) -> Result<Self, String> {
                Self::new(number.parse().ok())
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                Self::new(f64::deserialize(deserializer).ok()).map_err(serde::de::Error::custom)
            }
        }
    )*};
}

durations! {
    Milliseconds: "milliseconds" of 0.001, in 0.0..=3_600_000.0;
    Seconds: "seconds" of 1.0, in 0.01..=604_800.0;
}
