//! Decides where a stored file is restored. Every stored path is untrusted, since the archive may be someone else's.

use std::cmp::Reverse;
use std::io;
use std::path::{Component, Path, PathBuf};

use crate::agents::{self, Agent};
use crate::store::SessionFile;
use crate::sync::AgentRoot;
use crate::sys::stall;

pub(crate) enum Destination {
    /// The stored paths, below this folder.
    Below(PathBuf),
    /// The agents' folders on this machine. A file keeps its path if that is in any of these roots, and otherwise
    /// moves to one of the `usual` ones.
    Agents { usual: Vec<AgentRoot>, in_use: Vec<AgentRoot> },
}

impl Destination {
    /// The file with the path that it has at this destination.
    pub(super) fn place(&self, file: &SessionFile, agent: &str) -> io::Result<SessionFile> {
        let agent = agents::named(agent).filter(|&agent| is_transcript_path(file, agent));
        if let (Some(agent), Self::Agents { usual, in_use }) = (agent, self)
            && !usual.iter().chain(in_use).any(|root| root.agent.name() == agent.name())
        {
            return Err(io::Error::other("its agent has no folder on this machine; name one with --to"));
        }
        let path = agent.and_then(|agent| match self {
            Self::Below(folder) => Some(folder.join(file.path.strip_prefix("/").ok()?)),
            Self::Agents { usual, in_use } => {
                let is_own = |root: &&AgentRoot| root.agent.name() == agent.name();
                if usual.iter().chain(in_use).filter(is_own).any(|root| reads(root, &file.path, file)) {
                    return Some(file.path.clone());
                }
                // A file that an agent keeps in a project belongs only there.
                if let Some(layout) = agent.project_layout() {
                    let root = AgentRoot::new(agent, file.path.parent()?.to_owned());
                    let project = root.path.ancestors().nth(Path::new(layout.root).iter().count())?;
                    let is_in_place = root.path.ends_with(layout.root) && stall::is_dir(project) == Some(true);
                    return (is_in_place && !file.part.is_empty() && reads(&root, &file.path, file))
                        .then(|| file.path.clone());
                }
                moved_to(&usual.iter().filter(is_own).collect::<Vec<_>>(), file)
            }
        });
        let path = path.ok_or_else(|| io::Error::other("this is not the path of a transcript"))?;
        self.check_responds(&path)?;
        Ok(SessionFile { path, ..file.clone() })
    }

    /// Refuses a path on a mount that hangs. Only the first path in each root waits for that.
    fn check_responds(&self, path: &Path) -> io::Result<()> {
        let folder = match self {
            Self::Below(folder) => folder,
            Self::Agents { usual, in_use } => {
                let mut folders = usual.iter().chain(in_use).map(|root| root.path.as_path());
                folders.find(|folder| path.starts_with(folder)).unwrap_or(path)
            }
        };
        let path = path.to_owned();
        let hangs = || {
            io::Error::other(format!(
                "{} does not respond; check its mount, or restore elsewhere with --to",
                folder.display()
            ))
        };
        stall::call(folder, move || drop(path.symlink_metadata())).ok_or_else(hangs)
    }

    /// Refuses a link below the chosen folder. Links in an agent's folders are the user's own, and sync follows them.
    pub(super) fn check_links(&self, path: &Path) -> io::Result<()> {
        let Self::Below(folder) = self else { return Ok(()) };
        match path.ancestors().take_while(|below| below != folder).find(|below| below.is_symlink()) {
            Some(link) => {
                Err(io::Error::other(format!("{} is a link, which could lead out of the target", link.display())))
            }
            None => Ok(()),
        }
    }
}

/// The path to write. A compressed file is restored decompressed, because its agent resumes from that form.
pub(super) fn restored_path(file: &SessionFile) -> PathBuf {
    match file.part.as_str() {
        "" if file.compressed => file.path.with_extension(""),
        "" => file.path.clone(),
        part => file.path.with_file_name(part),
    }
}

/// Whether the path is plain, and the agent would read it below some root.
fn is_transcript_path(file: &SessionFile, agent: &dyn Agent) -> bool {
    let path = restored_path(file);
    is_plain(&file.path)
        && is_plain(&path)
        && !file.part.contains('/')
        && path.ancestors().filter_map(|root| path.strip_prefix(root).ok()).any(|tail| agent.source(tail).is_some())
}

fn is_plain(path: &Path) -> bool {
    path.is_absolute() && path.components().skip(1).all(|part| matches!(part, Component::Normal(_)))
}

/// Whether a sync of `root` would read `file` if it were at `path`.
fn reads(root: &AgentRoot, path: &Path, file: &SessionFile) -> bool {
    let Some(transcript) = root.transcript(path).filter(|transcript| transcript.file.path == path) else {
        return false;
    };
    let source = &transcript.source;
    transcript.relative.components().all(|part| matches!(part, Component::Normal(_)))
        && source.compressed == file.compressed
        && source.shape.container().is_some() != file.part.is_empty()
}

/// The file's path in one of `roots`.
///
/// A root is recognised in the old path by its last folders, such as `.claude/projects`. One that exists wins, then
/// the longest match. If the old root had another name, the file goes to the first root that exists.
fn moved_to(roots: &[&AgentRoot], file: &SessionFile) -> Option<PathBuf> {
    let mut candidates = Vec::new();
    for (order, &root) in roots.iter().enumerate() {
        let is_missing = root.is_missing();
        for folder in [root.path.as_path(), root.top()] {
            for old in file.path.ancestors().skip(1) {
                let shared = old.iter().rev().zip(folder.iter().rev()).take_while(|(old, new)| old == new).count();
                let tail = file.path.strip_prefix(old).ok()?;
                // The file may have moved within its root since `relative` was recorded.
                if shared > 0 || tail.iter().count() == file.relative.iter().count() {
                    candidates.push(((shared == 0, is_missing, Reverse(shared), order), root, folder.join(tail)));
                }
            }
            if file.relative.file_name() == file.path.file_name() {
                candidates.push(((true, is_missing, Reverse(0), order), root, folder.join(&file.relative)));
            }
        }
    }
    candidates.retain(|(_, root, path)| reads(root, path, file));
    candidates.into_iter().min_by_key(|(rank, ..)| *rank).map(|(.., path)| path)
}
