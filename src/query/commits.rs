//! Finds the commits and pull requests that a session made, in its calls and their results.

use std::collections::HashSet;
use std::sync::LazyLock;

use jiff::Timestamp;
use regex::Regex;
use serde::Serialize;

use super::FullResults;
use crate::model::shell::{SimpleCommand, git_arguments, split};
use crate::model::{CallKind, CallStatus, serialize_time};
use crate::store::{History, PlacedCall, Result, SessionId, Store};

/// The line that git prints for a new commit, such as `[main (root-commit) 1a2b3c4] Subject`.
static SUMMARY: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\[[^\]\n]+ ([0-9a-f]{7,64})\] ([^\r\n]*)").expect("the pattern is valid"));

static PULL_REQUEST_URL: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"https?://[A-Za-z0-9_./:-]+/(?:pull|merge_requests)/[0-9]+").expect("the pattern is valid")
});

/// What git prints when it makes no commit. A pipe can hide its exit code.
const REFUSALS: [&str; 5] = ["nothing to commit", "nothing added to commit", "no changes added", "fatal: ", "error: "];

/// What git prints after the hash of a new commit.
const SUMMARY_ENDS: [&str; 4] = [" changed, ", " mode 100", " rename ", " rewrite "];

#[derive(Debug, Serialize)]
pub(crate) struct Commit {
    #[serde(skip)]
    pub session: SessionId,
    pub position: u64,
    pub turn: Option<u64>,
    #[serde(serialize_with = "serialize_time")]
    pub at: Option<Timestamp>,
    /// As git printed it, which is usually abbreviated.
    pub hash: Option<String>,
    pub subject: Option<String>,
    /// It replaced the commit before it.
    pub amends: bool,
}

#[derive(Debug, Serialize)]
pub(crate) struct PullRequest {
    pub position: u64,
    pub turn: Option<u64>,
    #[serde(serialize_with = "serialize_time")]
    pub at: Option<Timestamp>,
    pub url: String,
    pub title: Option<String>,
}

/// What a session did with git, in order.
#[derive(Debug, Default, Serialize)]
pub(crate) struct GitActivity {
    pub commits: Vec<Commit>,
    pub pull_requests: Vec<PullRequest>,
}

/// A command that makes a commit if it succeeds.
struct CommitCommand {
    subject: Option<String>,
    amends: bool,
    /// It is `git commit`, as opposed to a revert or a cherry-pick.
    is_plain: bool,
    /// It prints nothing when it succeeds.
    is_quiet: bool,
}

pub(crate) fn git_activity(store: &Store, session: SessionId, history: History) -> Result<GitActivity> {
    let (mut activity, mut results, mut urls) = (GitActivity::default(), FullResults::new(store), HashSet::new());
    for mut placed in store.git_calls_of(session, history)? {
        activity.commits.extend(commits_in(&mut placed, Some(&mut results))?);
        let pull_request = pull_request_in(&mut placed, &mut results)?;
        activity.pull_requests.extend(pull_request.filter(|it| urls.insert(it.url.clone())));
    }
    Ok(activity)
}

/// The commits that a call made. `results` is used if the stored ends of its result do not show them all.
pub(crate) fn commits_in(placed: &mut PlacedCall, results: Option<&mut FullResults>) -> Result<Vec<Commit>> {
    let all = commands(placed);
    let commands: Vec<_> = all.iter().filter_map(CommitCommand::parse).collect();
    if commands.is_empty() {
        return Ok(Vec::new());
    }
    // A summary that ends where the result was cut has lost part of its subject.
    let is_whole =
        |result: &str| SUMMARY.find_iter(result).filter(|it| !result[it.end()..].starts_with("\n[… ")).count();
    if let Some(results) = results.filter(|_| placed.call.result.as_deref().map_or(0, is_whole) < commands.len()) {
        results.fill(&mut placed.call)?;
    }
    let PlacedCall { session, position, turn, at, ref call, .. } = *placed;
    let commit = |hash, subject, amends| Commit { session, position, turn, at, hash, subject, amends };
    let result = call.result.as_deref().unwrap_or_default();
    let printed = SUMMARY.captures_iter(result).enumerate().map(|(index, found)| {
        let amends = commands.get(index).is_some_and(|command| command.amends);
        commit(Some(found[1].to_owned()), Some(found[2].trim_end().to_owned()), amends)
    });
    let printed: Vec<_> = printed.collect();
    if !printed.is_empty() {
        return Ok(printed);
    }
    let is_refused = result.lines().any(|line| REFUSALS.iter().any(|refusal| line.starts_with(refusal)));
    let has_succeeded = matches!(call.status, CallStatus::Ok | CallStatus::Unknown) && !is_refused;
    // The call's exit code speaks for a commit that only `&&` follows.
    let is_vouched_for = all
        .iter()
        .rev()
        .take_while(|it| CommitCommand::parse(it).is_none())
        .all(|it| it.is_conditional && !it.is_piped);
    // `tail` may have cut off the hash, but a hook's refusal has none of what follows it.
    let has_summary = result.trim().is_empty() || SUMMARY_ENDS.iter().any(|end| result.contains(end));
    let quiet = commands.into_iter().filter(|command| command.is_plain).filter_map(|command| {
        let hash = command.subject.as_deref().and_then(|subject| hash_in_log(result, subject));
        (has_succeeded && (command.is_quiet || has_summary || is_vouched_for) || hash.is_some())
            .then(|| commit(hash, command.subject, command.amends))
    });
    Ok(quiet.collect())
}

/// Parses commands and their output as [`commits_in`] would.
#[cfg(any(fuzzing, test))]
pub(crate) fn read_git_commands(commands: &[SimpleCommand], result: &str) {
    for subject in commands.iter().filter_map(|command| CommitCommand::parse(command)?.subject) {
        hash_in_log(result, &subject);
    }
}

fn commands(placed: &PlacedCall) -> Vec<SimpleCommand> {
    placed.call.target.as_deref().filter(|_| placed.call.kind == CallKind::Shell).map(split).unwrap_or_default()
}

/// The hash on a line of `git log --oneline`, which often follows a quiet commit.
fn hash_in_log(result: &str, subject: &str) -> Option<String> {
    let is_hash = |word: &&str| word.len() >= 7 && word.bytes().all(|byte| byte.is_ascii_hexdigit());
    let lines = result.lines().filter(|line| line.trim_end().ends_with(subject));
    lines.filter_map(|line| line.split(' ').next()).find(is_hash).map(str::to_owned)
}

impl CommitCommand {
    fn parse(command: &SimpleCommand) -> Option<Self> {
        let (action, options) = git_arguments(arguments_of(command, "git")?).split_first()?;
        let has = |option: &str| options.iter().any(|it| it == option);
        if !matches!(action.as_str(), "commit" | "revert" | "cherry-pick") || has("--dry-run") || has("--help") {
            return None;
        }
        let message = value_of(options, 'm', "--message").unwrap_or(&command.input);
        // As in git, the subject is the first paragraph.
        let lines = message.trim().lines().map(str::trim).take_while(|line| !line.is_empty());
        let subject = Some(lines.collect::<Vec<_>>().join(" ")).filter(|subject| !subject.is_empty());
        let has_short_quiet = |it: &String| {
            it.strip_prefix('-').is_some_and(|it| it.split(['m', '-']).next().is_some_and(|it| it.contains('q')))
        };
        let is_computed = |subject: &String| command.expands_words && subject.contains('$');
        Some(Self {
            subject: subject.filter(|it| !is_computed(it)),
            amends: has("--amend"),
            is_plain: action == "commit",
            is_quiet: has("--quiet") || options.iter().any(has_short_quiet) || !command.writes.is_empty(),
        })
    }
}

fn pull_request_in(placed: &mut PlacedCall, results: &mut FullResults) -> Result<Option<PullRequest>> {
    let title_in = |command: &SimpleCommand| match arguments_of(command, "gh").or(arguments_of(command, "glab"))? {
        [noun, verb, options @ ..] if (noun == "pr" || noun == "mr") && verb == "create" => {
            Some(value_of(options, 't', "--title").map(str::to_owned))
        }
        _ => None,
    };
    let title = match placed.call.kind {
        CallKind::Shell => commands(placed).iter().find_map(title_in),
        _ => Some(placed.call.parsed_input().get("title").as_str().map(String::from)),
    };
    let Some(title) = title.filter(|_| placed.call.status == CallStatus::Ok) else { return Ok(None) };
    results.fill(&mut placed.call)?;
    let PlacedCall { position, turn, at, ref call, .. } = *placed;
    let result = call.result.as_deref().filter(|result| !result.contains("already exists"));
    let url = result.and_then(|result| PULL_REQUEST_URL.find(result));
    Ok(url.map(|url| PullRequest { position, turn, at, url: url.as_str().to_owned(), title }))
}

/// The words after `program`, if the command runs it.
fn arguments_of<'a>(command: &'a SimpleCommand, program: &str) -> Option<&'a [String]> {
    let is_prefix =
        |word: &&String| word.contains('=') || ["env", "command", "then", "else", "do"].contains(&word.as_str());
    let (first, arguments) = command.words[command.words.iter().take_while(is_prefix).count()..].split_first()?;
    (first.rsplit('/').next() == Some(program)).then_some(arguments)
}

/// The value of the first `-m x`, `-am x`, `-mx`, `--message x` or `--message=x`.
fn value_of<'a>(options: &'a [String], short: char, long: &str) -> Option<&'a str> {
    options.iter().enumerate().find_map(|(index, option)| {
        let attached = match option.strip_prefix(long) {
            Some(rest) => rest.strip_prefix('=').or(rest.is_empty().then_some(""))?,
            None => option.strip_prefix('-').filter(|flags| !flags.starts_with('-'))?.split_once(short)?.1,
        };
        if attached.is_empty() { options.get(index + 1).map(String::as_str) } else { Some(attached) }
    })
}
