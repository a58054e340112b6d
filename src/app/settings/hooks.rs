//! `[hooks.NAME]`: a command that the daemon runs for each event.

use std::str::FromStr;

use serde::{Deserialize, Deserializer, de};

use super::{AgentName, List, Seconds};
use crate::store::EventKind;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct HookSettings {
    #[serde(default)]
    pub kinds: List<EventKind>,
    #[serde(default)]
    pub agents: List<AgentName>,
    pub project: Option<String>,
    pub command: Words,
    pub timeout: Option<Seconds>,
}

/// A program and its arguments: a list, or one string that is split at spaces outside quotes.
#[derive(Clone, Debug)]
pub(crate) struct Words {
    pub program: String,
    pub arguments: Vec<String>,
}

impl<'de> Deserialize<'de> for Words {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged, expecting = "expected a command: a string or a list of strings")]
        enum Written {
            Line(String),
            Words(Vec<String>),
        }

        let words = match Written::deserialize(deserializer)? {
            Written::Line(line) => split(&line).map_err(de::Error::custom)?,
            Written::Words(words) => words,
        };
        let mut words = words.into_iter();
        let program = words.next().filter(|program| !program.is_empty());
        let program = program.ok_or_else(|| de::Error::custom("the command is empty"))?;
        Ok(Self { program, arguments: words.collect() })
    }
}

fn split(line: &str) -> Result<Vec<String>, &'static str> {
    let words = shlex::split(line).ok_or("a quote in the command is not closed")?;
    // Shell operators are refused. Passed on as arguments, they would silently do the wrong thing.
    if words.iter().any(|word| matches!(&**word, "|" | "||" | "&" | "&&" | ";" | "<" | ">" | ">>")) {
        return Err(r#"no shell runs the command; if it needs one, write ["sh", "-c", "..."]"#);
    }
    Ok(words)
}

/// The name of a consumer, and so of a hook.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct ConsumerName(pub String);

impl TryFrom<String> for ConsumerName {
    type Error = &'static str;

    fn try_from(name: String) -> Result<Self, Self::Error> {
        if name.trim().is_empty() || name.chars().count() > 100 || name.contains(char::is_control) {
            return Err("a name has 1 to 100 characters, and no control characters");
        }
        Ok(Self(name))
    }
}

impl FromStr for ConsumerName {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        name.to_owned().try_into()
    }
}
