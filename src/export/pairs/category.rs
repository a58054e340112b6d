//! Classifies a prompt by its English keywords.

use std::sync::LazyLock;

use regex::Regex;
use serde::Serialize;

use crate::analysis::waste::phrases;

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Category {
    ErrorFix,
    CodeReview,
    Refactor,
    Decision,
    Explanation,
    CodeGeneration,
    General,
}

phrases! {
    ERROR_FIX = r"(?i-u)\b(fix|debug|bugs?|errors?|crash(es)?|fails?|failing|broken|traceback)\b";
    CODE_REVIEW = r"(?i-u)\b(review|audit|critique|look over)\b";
    REFACTOR = r"(?i-u)\b(refactor|rename|simplify|restructure|clean up|tidy|optimi[sz]e)\b";
    DECISION = r"(?i-u)\b(should (i|we)|which (is|one)|trade-?offs?|pros and cons|recommend|compare)\b";
    EXPLANATION = r"(?i-u)\b(explain|describe|summari[sz]e|why|how (does|do|is)|what (is|are|does))\b";
    CODE_GENERATION = r"(?i-u)\b(add|write|create|implement|build|generate)\b";
}

impl Category {
    /// The earliest keyword decides: "add error handling" asks for new code.
    pub fn of(prompt: &str) -> Self {
        let keywords = [
            (&ERROR_FIX, Self::ErrorFix),
            (&CODE_REVIEW, Self::CodeReview),
            (&REFACTOR, Self::Refactor),
            (&DECISION, Self::Decision),
            (&EXPLANATION, Self::Explanation),
            (&CODE_GENERATION, Self::CodeGeneration),
        ];
        (keywords.into_iter())
            .filter_map(|(words, category)| Some((words.find(prompt)?.start(), category)))
            .min_by_key(|(at, _)| *at)
            .map_or(Self::General, |(_, category)| category)
    }
}
