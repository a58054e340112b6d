//! `[waste]`: which patterns apply.

use regex::Regex;
use serde::Deserialize;

use super::List;
use crate::analysis::waste::{CustomPattern, Rules};
use crate::model::CallKind;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(try_from = "Section")]
pub(crate) struct WasteSettings(pub Rules);

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Section {
    off: List<String>,
    advice_only: List<String>,
    charge: List<String>,
    patterns: Vec<PatternSettings>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PatternSettings {
    name: String,
    advice: String,
    kind: Option<CallKind>,
    tool: Option<Expression>,
    target: Option<Expression>,
    result: Option<Expression>,
    failed: Option<bool>,
    #[serde(default)]
    allow: u32,
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Expression(Regex);

impl TryFrom<String> for Expression {
    type Error = regex::Error;

    fn try_from(text: String) -> Result<Self, regex::Error> {
        Regex::new(&text).map(Self)
    }
}

impl TryFrom<Section> for WasteSettings {
    type Error = String;

    fn try_from(section: Section) -> Result<Self, String> {
        let mut rules = Rules::default();
        for PatternSettings { name, advice, kind, tool, target, result, failed, allow } in section.patterns {
            let [tool, target, result] = [tool, target, result].map(|it| it.map(|it| it.0));
            if name.trim().is_empty() {
                return Err("a pattern needs a name".to_owned());
            }
            if kind.is_none() && failed.is_none() && tool.is_none() && target.is_none() && result.is_none() {
                return Err(format!("{name} would charge every step; give it a kind, tool, target, result or failed"));
            }
            rules.add(CustomPattern { name, advice, kind, tool, target, result, failed, allow })?;
        }
        section.advice_only.0.iter().try_for_each(|name| rules.set_charged(name, false))?;
        section.charge.0.iter().try_for_each(|name| rules.set_charged(name, true))?;
        rules.switch_off(&section.off.0)?;
        Ok(Self(rules))
    }
}
