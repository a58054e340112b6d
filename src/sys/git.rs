//! Asks git's own program about a checkout. Nothing here changes one.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use jiff::Timestamp;

use super::process::{End, Run};

const TIME_LIMIT: Duration = Duration::from_secs(60);
const MAX_OUTPUT_BYTES: usize = 64 << 20;

/// A checkout, named by its top folder.
#[derive(Clone)]
pub(crate) struct Git {
    pub root: PathBuf,
}

/// When a commit's change was first made, and when it last became a commit. A rebase or an amend moves only the second.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct CommitTimes {
    pub authored: Timestamp,
    pub committed: Timestamp,
}

pub(crate) struct Commit {
    pub hash: String,
    pub subject: String,
    pub times: CommitTimes,
    pub parents: Vec<String>,
}

/// What `git blame` says of a file.
#[derive(Default)]
pub(crate) struct History {
    /// The commit of each line, or `None` if it is not committed.
    pub lines: Vec<Option<CommitTimes>>,
    /// The paths that the file had in those commits.
    pub paths: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("cannot run git: {0}")]
    CannotRun(#[from] io::Error),
    #[error("git {0}")]
    Unfinished(End),
    /// Git's own message.
    #[error("{0}")]
    Refused(String),
}

impl Git {
    /// The checkout that contains `folder`.
    pub fn find(folder: &Path) -> Result<Self, Error> {
        let root = Self { root: folder.to_owned() }.run(&["rev-parse", "--show-toplevel"])?;
        Ok(Self { root: root.trim_end_matches('\n').into() })
    }

    /// The folders of the repository's checkouts, the main one first.
    pub fn worktrees(&self) -> Result<Vec<String>, Error> {
        let list = self.run(&["worktree", "list", "--porcelain"])?;
        Ok(list.lines().filter_map(|line| line.strip_prefix("worktree ")).map(str::to_owned).collect())
    }

    /// The URL or path of each remote.
    pub fn remotes(&self) -> Result<Vec<String>, Error> {
        let list = self.run(&["remote", "-v"])?;
        Ok(list
            .lines()
            .filter_map(|line| Some(line.split_once('\t')?.1.split_once(" (fetch)")?.0.to_owned()))
            .collect())
    }

    pub fn commit(&self, revision: &str) -> Result<Commit, Error> {
        let hash = self.run(&["rev-parse", "--verify", "--end-of-options", revision])?;
        let commit = format!("{}^{{commit}}", hash.trim());
        let fields = self.run(&["rev-list", "-1", "--format=%at%n%ct%n%P%n%s", &commit, "--"])?;
        Commit::parse(&fields).ok_or_else(|| Error::Refused(format!("{revision} is not a commit")))
    }

    /// A unified diff in which each changed file is one hunk with all its lines. A merge has none.
    pub fn whole_diff(&self, commit: &Commit) -> Result<String, Error> {
        self.run(&["diff-tree", "-p", "-M", "--root", "-U1000000", "--no-textconv", "--no-ext-diff", &commit.hash])
    }

    /// `path` is relative to the root.
    pub fn history(&self, path: &str) -> Result<History, Error> {
        Ok(History::parse(&self.run(&["blame", "--porcelain", "--no-textconv", "--", path])?))
    }

    fn run(&self, arguments: &[&str]) -> Result<String, Error> {
        let mut command = Command::new("git");
        command.arg("-C").arg(&self.root).args(["-c", "core.quotePath=false", "-c", "core.fsmonitor=false"]);
        // A partial clone would fetch what it lacks, and a hook's variables would name another repository.
        command.args(arguments).envs([("GIT_OPTIONAL_LOCKS", "0"), ("GIT_NO_LAZY_FETCH", "1"), ("LC_ALL", "C")]);
        command.env_remove("GIT_DIR").env_remove("GIT_WORK_TREE").env_remove("GIT_INDEX_FILE");
        let run = Run { input: &[], time_limit: TIME_LIMIT, stop: &|| false, capture: Some(MAX_OUTPUT_BYTES) };
        let outcome = run.run(&mut command)?;
        match outcome.end {
            end if end.is_success() => Ok(String::from_utf8_lossy(&outcome.stdout).into_owned()),
            End::Exited(_) => {
                let message = String::from_utf8_lossy(&outcome.stderr);
                Err(Error::Refused(message.lines().next().unwrap_or_default().trim_start_matches("fatal: ").to_owned()))
            }
            end => Err(Error::Unfinished(end)),
        }
    }
}

impl Error {
    /// Whether git only said that there is no history: of this folder, of this file, or as yet.
    pub fn is_no_history(&self) -> bool {
        let openings = ["not a git repository", "no such path", "no such ref"];
        matches!(self, Self::Refused(message) if openings.iter().any(|opening| message.starts_with(opening)))
    }
}

impl Commit {
    fn parse(fields: &str) -> Option<Self> {
        let mut fields = fields.lines();
        let hash = fields.next()?.strip_prefix("commit ")?.to_owned();
        let times = CommitTimes { authored: time(fields.next()?)?, committed: time(fields.next()?)? };
        let parents = fields.next()?.split_whitespace().map(str::to_owned).collect();
        Some(Self { hash, times, parents, subject: fields.next().unwrap_or_default().to_owned() })
    }
}

impl History {
    /// Each line of the file has a header that begins with its commit. A commit's fields follow its first header.
    fn parse(porcelain: &str) -> Self {
        let (mut history, mut commits) = (Self::default(), HashMap::<&str, (Option<_>, Option<_>)>::new());
        let mut current = None;
        for line in porcelain.split('\n') {
            let (name, value) = line.split_once(' ').unwrap_or((line, ""));
            let hash = *current.get_or_insert(name);
            let (authored, committed) = commits.entry(hash).or_default();
            match name {
                _ if line.starts_with('\t') => {
                    let times = authored.zip(*committed).filter(|_| hash.bytes().any(|digit| digit != b'0'));
                    history.lines.push(times.map(|(authored, committed)| CommitTimes { authored, committed }));
                    current = None;
                }
                "author-time" => *authored = time(value),
                "committer-time" => *committed = time(value),
                "filename" if !history.paths.iter().any(|path| path == value) => history.paths.push(value.to_owned()),
                _ => {}
            }
        }
        history
    }
}

fn time(seconds: &str) -> Option<Timestamp> {
    Timestamp::from_second(seconds.parse().ok()?).ok()
}
