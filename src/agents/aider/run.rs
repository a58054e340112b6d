//! Reads one run. It has no ids, and no time but that of its start.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::blocks::{Author, Block, FOLDER_COMMENT, split, time_in_header};
use crate::agents::common::{Item, from_local_time, string_after};
use crate::agents::{Output, Reader, Unreadable};
use crate::model::{Call, CallKind, CallResult, CallStatus, Digest, Ending, Fact, Json, Key, Role, SessionRef, Tokens};

const THINKING_TAG: &str = "<thinking-content-";

#[derive(Serialize, Deserialize)]
pub(super) struct RunReader(pub SessionRef);

impl Reader for RunReader {
    fn read(&mut self, text: &str, out: &mut Output) -> Result<(), Unreadable> {
        let lines: Vec<&str> = text.lines().map(|line| line.trim_start_matches('\u{feff}')).collect();
        let header = lines.iter().enumerate().find_map(|(index, line)| Some((index, time_in_header(line)?)));
        let (header, time) = header.ok_or(Unreadable::Damaged("no line that starts a chat"))?;
        out.enter(&self.0);
        out.facts([string_after(lines[0], FOLDER_COMMENT).map(Fact::Cwd)]);
        let mut run = Run { at: from_local_time(time), ..Run::default() };
        // A record's key is all that came before it, since it has no id.
        let mut before = Digest::of(time);
        for block in split(&lines[header + 1..]) {
            let item = Item::new(Key::Global(before), run.at);
            before = before.and(block.text.trim());
            run.read(item, block, out);
        }
        run.flush_output(out);
        // Nothing marks the end of a turn. Aider may yet ask for another reply, which reopens it.
        run.ending.into_iter().for_each(|ending| out.end_turn(ending));
        Ok(())
    }
}

#[derive(Default)]
struct Run {
    at: Option<Timestamp>,
    model: Option<String>,
    /// Aider's output since the last prompt or reply.
    output: Option<(Item, String)>,
    /// The output before the first input is left out. It has only the command line and a banner.
    has_input: bool,
    reply: Option<(Item, String)>,
    /// The edits that the output reports, which follow it.
    edits: Vec<Call>,
    ending: Option<Ending>,
}

impl Run {
    fn read(&mut self, item: Item, Block { author, text }: Block, out: &mut Output) {
        if author == Author::Aider {
            return self.read_output(item, &text, out);
        }
        self.flush_output(out);
        if author == Author::Person {
            if matches!(text.trim(), "<blank>" | "") {
                return;
            }
            self.ending.take().into_iter().for_each(|ending| out.end_turn(ending));
            (self.has_input, self.reply) = (true, None);
            let is_command = text.starts_with(['/', '!']);
            return item.emit_message(if is_command { Role::Command } else { Role::User }, text, out);
        }
        let (item, (thinking, reply)) = (item.with_model(self.model.clone()), without_thinking(&text));
        item.emit_message(Role::Thinking, thinking.trim(), out);
        item.emit_message(Role::Assistant, reply.trim(), out);
        self.reply = Some((item, reply.to_owned()));
    }

    fn read_output(&mut self, item: Item, text: &str, out: &mut Output) {
        if let Some(model) = text.strip_prefix("Model: ").or(text.strip_prefix("Main model: ")) {
            self.model = model.split_whitespace().next().map(str::to_owned);
        } else if let Some((tokens, cost)) = report_in(text) {
            let item = self.reply.as_ref().map_or(&item, |(reply, _)| reply).clone().with_model(self.model.clone());
            out.usage(item.usage(tokens).with_cost(cost));
            self.ending = Some(Ending::Completed);
        } else if text.starts_with("litellm.") {
            self.ending = Some(Ending::Failed);
        } else if text.starts_with("^C") {
            self.ending = self.ending.or(Some(Ending::Interrupted));
        }
        if self.has_input && !text.is_empty() {
            let (_, output) = self.output.get_or_insert_with(|| (item.clone(), String::new()));
            output.extend([if output.is_empty() { "" } else { "\n" }, text]);
        }
        if let Some(path) = text.strip_prefix("Applied edit to ") {
            self.edits.push(self.edit(&item, path));
        }
    }

    fn flush_output(&mut self, out: &mut Output) {
        self.output.take().into_iter().for_each(|(item, text)| item.emit_message(Role::System, text, out));
        self.edits.drain(..).for_each(|call| out.call(call));
    }

    /// The model makes no calls. Its edits are text in its reply, and Aider says which files they changed.
    fn edit(&self, item: &Item, path: &str) -> Call {
        let question = format!("{path}\nCreate new file?");
        let is_new = self.output.as_ref().is_some_and(|(_, output)| output.contains(&question));
        let change = self.reply.as_ref().and_then(|(_, reply)| change_in(reply, path, is_new));
        let input = Json::object([("path", Json::string(path))].into_iter().chain(change));
        let call = item.call(None, "edit", CallKind::Edit, Some(input));
        Call {
            key: item.key.part("edit"),
            response: self.reply.as_ref().map(|(reply, _)| reply.key.part("usage")),
            result: Some(CallResult::new(call.key, self.at, CallStatus::Ok, None, None)),
            ..call
        }
    }
}

/// The reasoning at the start of a reply, and the rest. An interrupt can leave the tag open.
fn without_thinking(text: &str) -> (&str, &str) {
    let Some((_, inside)) = text.trim_start().strip_prefix(THINKING_TAG).and_then(|rest| rest.split_once('>')) else {
        return ("", text);
    };
    let closed = inside.split_once("</thinking-content-");
    closed.map_or((inside, ""), |(thinking, rest)| (thinking, rest.split_once('>').map_or("", |(_, reply)| reply)))
}

/// The field of an edit's input that has what a reply's code blocks do to one file, in any of Aider's edit formats.
fn change_in(reply: &str, path: &str, is_new: bool) -> Option<(&'static str, Json)> {
    let names_file = |line: &str| {
        let name = line.trim_start_matches("+++ ").trim_matches([' ', '`', '*', '#', ':']);
        !name.is_empty()
            && (name == path || name.strip_prefix("b/") == Some(path) || path.ends_with(&format!("/{name}")))
    };
    let (mut lines, mut is_named, mut found) = (reply.lines(), false, Vec::new());
    while let Some(line) = lines.next() {
        if !line.starts_with("```") {
            // A block without a name of its own is for the file of the one before it.
            is_named = names_file(line) || is_named && (line.trim().is_empty() || line.trim().contains(' '));
            continue;
        }
        let (fence, mut is_searching) = (&line[..line.len() - line.trim_start_matches('`').len()], false);
        let block: Vec<&str> = (lines.by_ref())
            .take_while(|line| {
                is_searching =
                    line.starts_with("<<<<<<< SEARCH") || is_searching && !line.starts_with(">>>>>>> REPLACE");
                is_searching || line.trim_end() != fence
            })
            .collect();
        // Some formats have the name within the block.
        let has_own_name =
            block.get(1).is_some_and(|line| line.starts_with("<<<<<<< SEARCH") || line.starts_with("+++ "));
        if if has_own_name { block.iter().take(2).any(|line| names_file(line)) } else { is_named } {
            found.push(block.iter().flat_map(|line| [line, "\n"]).collect::<String>());
        }
    }
    let is_patch = |block: &String| block.contains("<<<<<<< SEARCH") || block.starts_with("--- ");
    match found.iter().filter(|block| is_patch(block)).map(String::as_str).collect::<String>() {
        patch if patch.is_empty() => Some(("content", Json::string(found.first()?))),
        patch => {
            match patch.split_once("<<<<<<< SEARCH\n=======\n").and_then(|(_, new)| new.split_once(">>>>>>> REPLACE")) {
                Some((content, rest)) if is_new && rest.trim().is_empty() => Some(("content", Json::string(content))),
                _ => Some(("diff", Json::string(&patch))),
            }
        }
    }
}

/// Reads `Tokens: 2.5k sent, 1k cache hit, 61 received. Cost: $0.0037 message, …`, whose counts are rounded.
fn report_in(text: &str) -> Option<(Tokens, Option<f64>)> {
    let (counts, rest) = text.strip_prefix("Tokens: ")?.split_once(" received.")?;
    let count = |label: &str| {
        let number = counts.split(", ").find_map(|count| count.strip_suffix(label).filter(|it| !it.contains(' ')))?;
        let (number, scale) = number.strip_suffix('k').map_or((number, 1.0), |thousands| (thousands, 1000.0));
        number.parse::<f64>().ok().map(|number| (number * scale).round() as u32)
    };
    let (cache_read, cache_write) = (count(" cache hit"), count(" cache write"));
    let tokens = Tokens { input: count(" sent"), output: count(""), cache_read, cache_write, cache_write_1h: None };
    let cost = rest.split_once("Cost: $").and_then(|(_, cost)| cost.split_once(' ')?.0.parse().ok());
    Some((tokens.less_cached_input(), cost))
}
