//! Finds what a person typed inside a tool's result: an answer to a question, or a reason for refusing the call.
//!
//! Agents copy each other's wording, so one list serves all. A command can print anything, so only the result of
//! a question or of a failed call is searched, and only from its first character.

use super::common::{embedded, join};
use crate::model::{CallResult, CallStatus, Json, JsonRef};

const QUESTION_TOOLS: [&str; 7] = [
    "AskUserQuestion",
    "ask_user",
    "ask_user_question",
    "ask_question",
    "ask_followup_question",
    "question",
    "request_user_input",
];

/// How each refusal begins, and the words that introduce the person's reason.
const REFUSALS: [(&str, &str); 5] = [
    ("The user doesn't want", "the user said:\n"),
    ("The user doesn't want", "reason for the rejection:"),
    ("Permission for this tool use was denied", "the user said:\n"),
    ("The user rejected permission", "with the following feedback:"),
    ("The user rejected this tool call", "User feedback:"),
];

/// Claude Code writes this in the person's name when they decline a question.
const GENERATED_REASON: &str = "The user wants to clarify these questions.";

pub(super) fn is_question(tool: &str) -> bool {
    QUESTION_TOOLS.contains(&tool)
}

pub(super) fn typed_in(result: &CallResult, is_question: bool) -> Option<String> {
    let text = result.text.as_deref()?;
    match result.status {
        CallStatus::Denied | CallStatus::Error | CallStatus::Cancelled => reason(text),
        _ if is_question => answers(text),
        _ => None,
    }
}

fn reason(text: &str) -> Option<String> {
    let mut forms = REFUSALS.iter().filter(|(opening, _)| text.starts_with(opening));
    let (_, reason) = forms.find_map(|(_, introduction)| text.split_once(introduction))?;
    let reason =
        reason.split("\n\n<system-reminder>").next()?.split("\n\nNote: The user's next message").next()?.trim();
    (!reason.starts_with(GENERATED_REASON)).then(|| reason.to_owned())
}

fn answers(text: &str) -> Option<String> {
    if text.starts_with('{') {
        let json: Json = embedded(text)?;
        return Some(join(json.get("answers").fields()?.flat_map(|(_, answer)| strings_of(answer))));
    }
    let (opening, rest) = text.split_once(':')?;
    match opening {
        "User has answered your questions" | "Your questions have been answered" | "The user answered" => {
            Some(join(quoted_answers(rest)))
        }
        "User has provided the following answers" => {
            let lines = rest.trim().lines().filter(|line| *line != "No valid answers were provided.");
            Some(join(lines.map(|line| line.split_once("**: ").map_or(line, |(_, answer)| answer))))
        }
        "User responded" | "User selected" | "The user responded" => Some(rest.trim().to_owned()),
        _ => None,
    }
}

/// An answer is a string, or an object with a list of them.
fn strings_of(answer: JsonRef) -> Vec<String> {
    let items = answer.get("answers").items().into_iter().flatten().chain([answer]);
    items.filter_map(JsonRef::as_str).map(|text| text.trim_start_matches("user_note: ").to_owned()).collect()
}

/// Reads `"question"="answer", "question"="answer" user notes: more. You can now continue…`. Nothing is escaped.
fn quoted_answers(pairs: &str) -> Vec<&str> {
    let endings = [". You can now continue", ". Read the answers carefully"];
    let pairs = endings.iter().find_map(|ending| pairs.rsplit_once(ending)).map_or(pairs, |(pairs, _)| pairs);
    let (mut parts, mut answers) = (pairs.split("\"=\"").skip(1).peekable(), Vec::new());
    while let Some(part) = parts.next() {
        let next_question =
            parts.peek().and_then(|_| part.find("\", \"").map(|at| at + 1).or_else(|| part.rfind(", \"")));
        let part = &part[..next_question.unwrap_or(part.len())];
        let (choice, notes) =
            part.split_once(" user notes: ").map_or((part, None), |(choice, notes)| (choice, Some(notes)));
        let choice = choice.split(" selected preview:").next().unwrap_or(choice);
        answers.extend(Some(choice.strip_suffix('"').unwrap_or(choice)).filter(|choice| *choice != "Unanswered"));
        answers.extend(notes);
    }
    answers
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_persons_words_are_taken_from_an_answered_question() {
        for (text, expected) in [
            (
                r#"User has answered your questions: "Which?"="the "big" one", "Why, "now"?"="tax". You can now continue."#,
                "the \"big\" one\ntax",
            ),
            (
                "Your questions have been answered: \"A?\"=\"yes\" selected preview:\nlet x; user notes: but later. You can now continue.",
                "yes\nbut later",
            ),
            (r#"User has answered your questions: "A?"="Unanswered". You can now continue."#, ""),
            (r#"{"answers":{"db":{"answers":["Postgres","user_note: version 17"]}}}"#, "Postgres\nversion 17"),
            (r#"{"answers":{"0":"blue"}}"#, "blue"),
            ("User has provided the following answers:\n\n**Colour**: blue", "blue"),
            ("User responded: ship it", "ship it"),
            ("User declined to answer the questions.", ""),
        ] {
            assert_eq!(answers(text).unwrap_or_default(), expected, "{text}");
        }
    }
}
