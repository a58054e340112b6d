//! A module per agent: where its files live, and how their bytes become records.
//!
//! Nothing here uses the archive, the clock or threads.

mod aider;
mod amp;
mod answer;
mod antigravity;
mod attention;
mod calls;
mod chat_exports;
mod claude;
mod cline;
mod codex;
mod common;
mod continue_dev;
mod copilot;
mod crush;
mod cursor;
mod droid;
pub(crate) mod edits;
mod gemini;
mod goose;
mod grok;
mod hermes;
mod kilo;
mod kimi;
mod kiro;
pub(crate) mod lines;
mod openclaw;
mod opencode;
mod openhands;
mod pi;
mod qwen;
mod reader;
mod recovery;
mod relatives;
mod roo;
mod tasks;
mod vibe;
mod vscode;
mod windsurf;
mod zed;

use std::io::BufRead;
use std::path::{Path, PathBuf};

pub(crate) use claude::ClaudeStatus;
pub(crate) use reader::{Output, Reader, Section, Unreadable, resume};
pub(crate) use recovery::{Import, Recovery};

use crate::model::Source;
use crate::sys::Environment;

/// Every agent that wakelog reads.
pub(crate) static ALL: &[&dyn Agent] = &[
    &claude::Claude,
    &codex::Codex,
    &gemini::Gemini,
    &antigravity::Antigravity,
    &copilot::Copilot,
    &cursor::Cursor,
    &opencode::OpenCode,
    &pi::Pi,
    &qwen::Qwen,
    &cline::Cline,
    &roo::Roo,
    &vscode::VsCode,
    &kiro::Kiro,
    &zed::Zed,
    &windsurf::Windsurf,
    &openclaw::OpenClaw,
    &hermes::Hermes,
    &goose::Goose,
    &droid::Droid,
    &kimi::Kimi,
    &grok::Grok,
    &vibe::Vibe,
    &crush::Crush,
    &openhands::OpenHands,
    &amp::Amp,
    &aider::Aider,
    &relatives::OpenClaude,
    &relatives::Qoder,
    &relatives::IFlow,
    &relatives::TraeX,
    &relatives::MiMo,
    &continue_dev::Continue,
    &kilo::Kilo,
    &chat_exports::Site::ChatGpt,
    &chat_exports::Site::ClaudeAi,
];

/// The agents whose sessions come in a download of all the account's chats.
pub(crate) static EXPORTED: &[&dyn Agent] = &[&chat_exports::Site::ChatGpt, &chat_exports::Site::ClaudeAi];

/// The name of such a download's file of chats, which may be one of several.
pub(crate) fn export_file_name(number: usize) -> String {
    format!("conversations-{number}.json")
}

pub(crate) fn named(name: &str) -> Option<&'static dyn Agent> {
    ALL.iter().copied().find(|agent| agent.name() == name)
}

/// An agent's files. The paths given to these methods are relative to a root, and the methods must
/// not look at the disk.
pub(crate) trait Agent: Sync {
    fn info(&self) -> &'static Info;

    /// The folders where this agent keeps transcripts, whether or not they exist. The first is the one
    /// in which its resume command looks.
    fn roots(&self, environment: &Environment) -> Vec<PathBuf>;

    /// Where a second profile, such as `~/.claude-work`, may keep its transcripts.
    fn profile_layouts(&self) -> &'static [ProfileLayout] {
        &[]
    }

    /// Where the agent keeps transcripts within a project, if it does.
    fn project_layout(&self) -> Option<&'static ProjectLayout> {
        None
    }

    /// Whether a folder can hold transcripts, directly or further down.
    fn enters(&self, folder: &Path) -> bool;

    /// The folder that is read as a whole when this file changes. `source` classifies that as a container.
    fn folder_of<'a>(&self, _file: &'a Path) -> Option<&'a Path> {
        None
    }

    /// Classifies a file. `None` means that it is not read.
    fn source(&self, file: &Path) -> Option<Source>;

    /// A reader for a file that `source` accepted, either new or restored from its `saved` state.
    fn reader(&self, file: &Path, saved: Option<&str>) -> serde_json::Result<Box<dyn Reader>>;

    /// What must happen between restoring a session and resuming it. `transcript` is its full path.
    fn recovery(&self, _native_id: &str, _transcript: &Path) -> Recovery {
        Recovery::Files { preparation: None }
    }

    /// How to get a session's files back from its export, if its containers are folders.
    fn unpack(&self) -> Option<Unpack> {
        None
    }

    /// The id of the session whose files hold the start of this file's history.
    fn history_source(&self, _file: &mut dyn BufRead) -> Option<String> {
        None
    }
}

/// Gives the files in the export of a folder.
pub(crate) type Unpack = fn(&[u8]) -> Option<Vec<UnpackedFile>>;

pub(crate) struct UnpackedFile {
    /// Within the session's folder.
    pub path: PathBuf,
    pub content: Vec<u8>,
    /// Settings may have been left out, so the agent's own file is the better one.
    pub is_redacted: bool,
}

/// The root that an agent has in each project.
pub(crate) struct ProjectLayout {
    /// Its path within the project. It is empty if the root is the project's own folder.
    pub root: &'static str,
    /// The file in the root that shows that the agent has been there.
    pub marker: &'static str,
    pub list: Option<ProjectList>,
}

/// A file in the agent's usual root that names its roots in projects.
pub(crate) struct ProjectList {
    pub name: &'static str,
    pub roots: fn(&str) -> Vec<PathBuf>,
}

/// Two paths within a profile's folder.
pub(crate) struct ProfileLayout {
    pub root: &'static str,
    /// The folder that shows it to be a profile. Other tools use similar names, such as `~/.cursor-server`.
    pub marker: &'static str,
}

impl ProfileLayout {
    const fn at(root: &'static str) -> Self {
        Self { root, marker: root }
    }
}

/// The fixed facts about an agent.
pub(crate) struct Info {
    /// Stored in the archive and part of every key, so it can never change.
    name: &'static str,
    /// Counts from 1. Raise it when a reader yields something new or its saved state changes: the
    /// agent's stored originals are then parsed again.
    parser_version: u32,
    /// The environment variables that `Agent::roots` reads.
    variables: &'static [&'static str],
    /// The root's path within the agent's own folder, for users who name that folder as a root.
    root_within_home: Option<&'static str>,
    /// Name suffixes of the files to read in the agent's own folder, beside the root. The methods
    /// of `Agent` get the bare names of these files.
    files_beside_root: &'static [&'static str],
    /// The command that starts an interactive session. The first prompt is added as its last argument.
    prompt_command: Option<&'static [&'static str]>,
    /// Maps a session's native id to the command that resumes it in its working directory.
    resume_command: fn(&str) -> Option<Vec<String>>,
}

impl dyn Agent + '_ {
    pub fn name(&self) -> &'static str {
        self.info().name
    }

    pub fn parser_version(&self) -> u32 {
        self.info().parser_version
    }

    pub fn variables(&self) -> &'static [&'static str] {
        self.info().variables
    }

    pub fn root_within_home(&self) -> Option<&'static str> {
        self.info().root_within_home
    }

    pub fn files_beside_root(&self) -> &'static [&'static str] {
        self.info().files_beside_root
    }

    pub fn prompt_command(&self) -> Option<&'static [&'static str]> {
        self.info().prompt_command
    }

    pub fn resume_command(&self, native_id: &str) -> Option<Vec<String>> {
        (self.info().resume_command)(native_id)
    }
}
