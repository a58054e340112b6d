//! Makes a session's title from its first prompts, or tidies the one that its agent gave it.

use super::Role;

const AGENT_TITLE_CHARACTERS: usize = 200;
const PROMPT_TITLE_CHARACTERS: usize = 100;

/// A title that is cut ends with a whole word, unless that loses more than this, as with a path or an address.
const DROPPED_WORD_BYTES: usize = 24;

/// How much of a prompt is looked at.
const OPENING_BYTES: usize = 4096;

/// The fewest words that make sense without the slash command before them.
const SENTENCE_WORDS: usize = 5;

/// The longest word that is too short for a subject. In Chinese or Japanese this is two characters.
const WORD_BYTES: usize = 8;

/// Slash commands that adjust the agent, and ask for no work.
const SETTING_COMMANDS: &str = "add-dir agents approvals clear compact config context copy cost doctor effort exit fast \
    help hooks ide login logout mcp memory mode model new permissions plugin quit release-notes rename resume settings \
    stats status theme usage";

/// Words that alone say nothing of the work: greetings, assent, and the requests that end most sessions.
const FILLER_WORDS: &str = "again ahead and clear commit continue do exit from go going hello hey hi it keep left no now \
    off ok okay on please proceed push quit sure thank thanks that there this we where y yeah yep yes you";

/// A prompt that has one of these is told from others like it only by its branch.
const BRANCH_REFERENCES: [&str; 5] = ["this branch", "the branch", "the changes", "this pr", "the pr"];
const DEFAULT_BRANCHES: [&str; 3] = ["main", "master", "HEAD"];

/// How much a prompt says of what its session is about, from least to most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Worth {
    Setting,
    Shell,
    Filler,
    /// One short word, such as "test".
    Word,
    /// A slash command that names a kind of work, such as `/review`.
    Command,
    /// The address of an issue or a page, and little else.
    Link,
    Subject,
}

/// The title from the first prompt that has a subject, or else from the best of them. It takes no more than it needs.
pub(crate) fn of_prompts<E>(
    prompts: impl Iterator<Item = Result<(Role, String), E>>,
    branch: Option<&str>,
) -> Result<Option<String>, E> {
    let mut best: Option<(Worth, String)> = None;
    for prompt in prompts {
        let (role, text) = prompt?;
        let prose = prose(&text);
        let worth = worth_as(role, &prose);
        let prose =
            if worth == Worth::Subject && self::worth(&prose) == worth { without_command(&prose) } else { &prose };
        let Some(title) = [prose, &text].iter().find_map(|text| one_line(text, PROMPT_TITLE_CHARACTERS)) else {
            continue;
        };
        if worth == Worth::Subject {
            return Ok(Some(with_branch(title, branch)));
        }
        if best.as_ref().is_none_or(|(best, _)| worth > *best) {
            best = Some((worth, title));
        }
    }
    Ok(best.map(|(_, title)| title))
}

/// Whether a prompt asks for work of its own, unlike `/model`, `ls` or "yes please".
pub(crate) fn is_request(role: Role, prompt: &str) -> bool {
    match worth_as(role, &prose(prompt)) {
        Worth::Subject | Worth::Link => true,
        // A mistyped command reaches the model as a prompt.
        Worth::Command => role == Role::Command,
        Worth::Setting | Worth::Shell | Worth::Filler | Worth::Word => false,
    }
}

/// `None` if it is only a command: some agents copy the first thing typed.
pub(crate) fn of_agent(title: &str) -> Option<String> {
    let title = one_line(heading(title).unwrap_or(title), AGENT_TITLE_CHARACTERS)?;
    (title.contains(' ') || !matches!(worth(&title), Worth::Setting | Worth::Shell | Worth::Command)).then_some(title)
}

/// The heading of a text that is a document, or else its start without markup and attachments.
fn prose(text: &str) -> String {
    let text = text.trim_start();
    let text = without_attachments(&text[..text.floor_char_boundary(OPENING_BYTES)]);
    let is_fence = |line: &str| line.strip_prefix("```").is_some_and(|rest| rest.chars().all(char::is_alphanumeric));
    let lines = text.lines().map(|line| line.trim().trim_end_matches('\\'));
    let lines: Vec<_> = lines.filter(|line| !line.is_empty() && !is_fence(line)).collect();

    // Claude Code opens the session that carries out a plan with a line such as "Implement the following plan:".
    let has_lead_in = lines.first().is_some_and(|line| line.to_lowercase().ends_with("plan:"));
    let name = lines.get(usize::from(has_lead_in)).and_then(|line| heading(line));
    match name.map(|name| name.strip_prefix("Plan: ").unwrap_or(name)) {
        // A heading of one word, such as "Task", names only a section.
        Some(name) if name.contains(' ') => name.to_owned(),
        _ => Vec::from_iter(lines.iter().map(|line| heading(line).unwrap_or(line))).join(" "),
    }
}

/// The text of a Markdown heading.
fn heading(line: &str) -> Option<&str> {
    line.trim_start().strip_prefix('#')?.trim_start_matches('#').strip_prefix(' ').map(str::trim)
}

/// Removes placeholders such as `[Image #1]` and `[image/png, 5120 bytes, 1f0c93ab]`.
fn without_attachments(text: &str) -> String {
    let is_attachment = |inside: &str| {
        let has_size = inside.split(", ").nth(1).is_some_and(|size| size.ends_with(" bytes"));
        has_size || ["Image #", "Pasted text #"].iter().any(|start| inside.starts_with(start))
    };
    let mut parts = text.split('[');
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |kept, part| match part.split_once(']') {
        Some((inside, rest)) if is_attachment(inside) => kept + rest,
        _ => kept + "[" + part,
    })
}

fn worth_as(role: Role, prose: &str) -> Worth {
    match worth(prose) {
        _ if role == Role::Command && !prose.starts_with('/') => Worth::Shell,
        // The agent did not take it for a command, so it is a sentence such as "/login is blank in Safari".
        Worth::Setting if role != Role::Command && prose.split(' ').count() >= SENTENCE_WORDS => Worth::Subject,
        worth => worth,
    }
}

fn worth(prose: &str) -> Worth {
    let is_among = |list: &str, word: &str| list.split(' ').any(|listed| listed.eq_ignore_ascii_case(word));
    let words: Vec<_> = prose.split_whitespace().filter(|word| !word.starts_with("http")).collect();
    match (words.first().and_then(|word| command_name(word)), words.as_slice()) {
        (Some(name), _) if is_among(SETTING_COMMANDS, name) => Worth::Setting,
        (Some(_), [_] | [_, _]) => Worth::Command,
        (_, ["ls" | "ll" | "pwd" | "whoami", rest @ ..]) if rest.len() <= 2 => Worth::Shell,
        (_, ["ls", flags, ..]) if flags.starts_with('-') && words.len() <= 8 => Worth::Shell,
        (_, ["npm" | "yarn" | "pnpm" | "cargo", _] | ["npm" | "yarn" | "pnpm", "run", _] | ["cd" | "cat", _]) => {
            Worth::Shell
        }
        (_, ["git", "status" | "diff" | "log" | "branch" | "fetch" | "pull", rest @ ..]) if rest.len() <= 1 => {
            Worth::Shell
        }
        _ => {
            let mut bare = words.iter().map(|word| word.trim_matches(|it: char| !it.is_alphabetic()));
            if bare.all(|word| word.is_empty() || is_among(FILLER_WORDS, word)) {
                if prose.contains("://") { Worth::Link } else { Worth::Filler }
            } else if words.len() == 1 && prose.len() <= WORD_BYTES {
                Worth::Word
            } else {
                Worth::Subject
            }
        }
    }
}

/// A path has more punctuation.
fn command_name(word: &str) -> Option<&str> {
    word.strip_prefix('/').filter(|name| !name.contains(['/', '.']))
}

/// Drops a slash command if a whole sentence follows it.
fn without_command(prose: &str) -> &str {
    let rest = prose.split_once(' ').filter(|(first, _)| command_name(first).is_some());
    let rest = rest.map(|(_, rest)| rest.trim_start_matches([' ', '-', ':']));
    rest.filter(|rest| rest.split(' ').count() >= SENTENCE_WORDS && !rest.starts_with("http")).unwrap_or(prose)
}

fn with_branch(title: String, branch: Option<&str>) -> String {
    let words = format!(" {} ", title.to_lowercase().replace(|it: char| !it.is_alphanumeric(), " "));
    let is_vague = !title.ends_with('…') && BRANCH_REFERENCES.iter().any(|it| words.contains(&format!(" {it} ")));
    match branch.filter(|branch| is_vague && !DEFAULT_BRANCHES.contains(branch) && !title.contains(branch)) {
        Some(branch) => one_line(&format!("{title} ({branch})"), AGENT_TITLE_CHARACTERS).unwrap_or(title),
        None => title,
    }
}

fn one_line(text: &str, characters: usize) -> Option<String> {
    // SQLite's text functions, and its shell, end a text at a NUL.
    let words = text.split(|c: char| c.is_whitespace() || c == '\0').filter(|word| !word.is_empty());
    let mut spaced = words.flat_map(|word| std::iter::once(' ').chain(word.chars())).skip(1);
    let mut line: String = spaced.by_ref().take(characters).collect();
    if let Some(next) = spaced.next() {
        let last_word = line.rfind(' ').filter(|&space| next != ' ' && line.len() - space <= DROPPED_WORD_BYTES);
        line.truncate(last_word.unwrap_or(line.len()));
        line.push('…');
    }
    Some(line).filter(|line| !line.is_empty())
}
