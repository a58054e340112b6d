//! Tells from English wording what a person thought of the turn before their prompt.

use std::sync::LazyLock;

use regex::Regex;

/// A reaction comes first. Later text may be quotations or logs.
const OPENING_CHARS: usize = 200;

macro_rules! phrases {
    ($($name:ident = $pattern:literal;)*) => {$(
        static $name: LazyLock<Regex> = LazyLock::new(|| Regex::new($pattern).expect("the pattern is valid"));
    )*};
}
pub(crate) use phrases;

phrases! {
    UNDID = r"(?xi-u) \b i('ve|\s+have|\s+had\s+to|\s+just)?\s+(undid|undone|undo|revert(ed)?|roll(ed)?\s+back|discard(ed)?)\s+
        (all\s+(of\s+)?)?(your|that|this|it|those|these|them|everything)\b";
    CORRECTION = r"(?xi-u) ^[[:punct:]\s]*(no+|nope|wrong|incorrect|stop)\s*([,.!:;-]|wait\b|$)
        | (^[[:punct:]\s]*|\b(no|please|just|you|can|let'?s)[,\s]+)(undo|revert|roll\s*back)\b
        | \b( (that|this)('|\x20i)?s\s+(wrong|incorrect|not\s+(right|correct|what|it|the|how))
            | not\s+what\s+i\s+(asked|meant|wanted|said) | i\s+did\s*n[o']?t\s+(say|ask|want|mean)
            | (still|now)\s+(fails?|failing|broken|crashes|wrong|does\s*n[o']?t|not\s+working)
            | still\s+(looks?\s+)?the\s+same | i\s+still\s+(see|get|have)
            | (it|that|this)\s+(did|does)\s*n[o']?t\s+(work|help|fix)
            | you\s+(broke|forgot|missed|ignored|misunderstood|messed|fucked) | why\s+did\s+you
            | (put|change)\s+(it|that)\s+back )\b";
    NO_NEED = r"(?i-u)^[[:punct:]\s]*no[,.]?\s+(i think )?(this|that|it)('s| is) (fine|ok|good)";
    SPLIT = r"(?i-u)\b(separate|meaningful|logical|atomic|smaller|two|three|split|group)\b[ -~]{0,60}\bcommits\b";
    APPROVAL = r"(?i-u)^[[:punct:]\s]*(thanks|thank you|perfect|great|nice|excellent|lgtm|looks good|(that|it) work(s|ed))\b";
    CONCESSION = r"(?xi-u) ^[[:punct:]\s]*((ah|oh|yes|sorry)[[:punct:]\s]+)?
        ( you('re|\s+are)\s+(\w+ly\s+)?(right|correct) | good\s+catch | my\s+(mistake|bad|apologies) | i\s+was\s+wrong
        | i\s+apologi[sz]e | sorry )\b";
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Reaction {
    /// The person has undone the work themselves.
    Undid,
    Corrects,
    Approves,
    #[default]
    Neutral,
}

impl Reaction {
    pub fn of(prompt: &str) -> Self {
        match opening(prompt) {
            text if UNDID.is_match(&text) => Self::Undid,
            text if CORRECTION.is_match(&text) && !NO_NEED.is_match(&text) => Self::Corrects,
            text if APPROVAL.is_match(&text) => Self::Approves,
            _ => Self::Neutral,
        }
    }

    pub fn objects(self) -> bool {
        matches!(self, Self::Undid | Self::Corrects)
    }
}

/// Whether the agent begins by admitting a mistake. That reveals a correction, however the person worded it.
pub(crate) fn concedes(reply: &str) -> bool {
    CONCESSION.is_match(&opening(reply))
}

/// Whether a prompt asks for several commits. Agents then take edits out and put them back.
pub(super) fn splits_commits(prompt: &str) -> bool {
    SPLIT.is_match(&opening(prompt))
}

/// The start of a text, with plain apostrophes.
pub(crate) fn opening(text: &str) -> String {
    text.chars().take(OPENING_CHARS).map(|it| if it == '’' { '\'' } else { it }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn corrections_are_told_from_other_prompts_that_start_with_no() {
        for prompt in ["No, use UTC", "That’s not what I meant", "it still fails", "revert that", "ok, please undo it"]
        {
            assert_eq!(Reaction::of(prompt), Reaction::Corrects, "{prompt}");
        }
        for prompt in
            ["Now add tests", "No rush, add docs", "What is wrong with the cart?", "No, that's fine", "Add an undo key"]
        {
            assert_eq!(Reaction::of(prompt), Reaction::Neutral, "{prompt}");
        }
        assert_eq!(Reaction::of("Ugh. I reverted your changes, start over"), Reaction::Undid);
    }
}
