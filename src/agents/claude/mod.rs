//! Claude Code: a log per session or subagent, in a folder per project.

mod applied;
mod desktop;
mod line;
mod prompt;
mod response;
mod side_requests;
mod snapshots;
mod status;
mod tools;
mod transcript;

pub(super) use snapshots::Snapshots;
pub(crate) use status::ClaudeStatus;

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use self::desktop::DesktopReader;
use self::side_requests::SideRequests;
use self::transcript::Transcript;
use super::common::{Lenient, components, is_uuid};
use super::{Agent, Environment, Info, Output, ProfileLayout, Reader, Unreadable, resume};
use crate::model::{Fact, Repeats, SessionRef, Shape, Source, TitleRank};

pub(super) struct Claude;

pub(super) static INFO: Info = Info {
    name: "claude",
    parser_version: 2,
    variables: &["CLAUDE_CONFIG_DIR", "XDG_CONFIG_HOME"],
    root_within_home: Some("projects"),
    files_beside_root: &[],
    prompt_command: Some(&["claude"]),
    resume_command: |id| Some(["claude", "--resume", id].map(String::from).into()),
};

impl Agent for Claude {
    fn info(&self) -> &'static Info {
        &INFO
    }

    fn roots(&self, environment: &Environment) -> Vec<PathBuf> {
        let config = environment.path_or("XDG_CONFIG_HOME", ".config");
        let application_data = if cfg!(target_os = "macos") {
            environment.home().join("Library/Application Support")
        } else {
            config.clone()
        };
        vec![
            environment.path_or("CLAUDE_CONFIG_DIR", ".claude").join("projects"),
            // A few releases of 1.0 wrote here.
            config.join("claude/projects"),
            application_data.join("Claude/local-agent-mode-sessions"),
            application_data.join("Claude/claude-code-sessions"),
        ]
    }

    fn profile_layouts(&self) -> &'static [ProfileLayout] {
        const { &[ProfileLayout::at("projects")] }
    }

    fn enters(&self, folder: &Path) -> bool {
        let names = components(folder);
        names.iter().enumerate().all(|(depth, name)| match (&names[..depth], *name) {
            (_, "memory" | "skills-plugin" | ".git" | "node_modules") | ([.., "tool-results"], _) => false,
            ([.., account, organization], "rpm" | "debug") if is_uuid(account) && is_uuid(organization) => false,
            (above, "tmp") => matches!(above, [] | [.., "projects"]),
            (above, "workflows") => above.ends_with(&["subagents"]),
            ([.., ".claude"], name) => name == "projects",
            // The desktop app gives each task a working folder. Only the `.claude` in it holds transcripts.
            ([.., task], name) if task.starts_with("local_") => name == ".claude",
            _ => true,
        })
    }

    fn source(&self, file: &Path) -> Option<Source> {
        if !self.enters(file.parent()?) {
            return None;
        }
        let log = |name: String| Source { repeats: Repeats::Drop, ..Source::new(name, Shape::Log) };
        Some(match File::at(file)? {
            File::Main { session } => log(format!("{session}.jsonl")),
            File::Subagent { parent: None, agent } => log(format!("agent-{agent}.jsonl")),
            File::Subagent { parent: Some(parent), agent } => log(format!("{parent}/subagents/agent-{agent}.jsonl")),
            File::Meta { parent, agent } => {
                Source::companion(format!("{parent}/subagents/agent-{agent}.meta.json"), Shape::Document)
            }
            File::SideRequests { session, name } => {
                Source::companion(format!("{session}/subagents/model-calls/{name}"), Shape::Log)
            }
            File::DesktopRecord { name } => Source::new(name, Shape::IndexDocument),
            File::ToolOutput { session, name } => {
                Source::new(format!("{session}/tool-results/{name}"), Shape::Attachment)
            }
        })
    }

    fn reader(&self, file: &Path, saved: Option<&str>) -> serde_json::Result<Box<dyn Reader>> {
        match File::at(file) {
            Some(File::Main { session }) => resume(saved, Transcript::main(session)),
            Some(File::Subagent { parent, agent }) => resume(saved, Transcript::subagent(agent, parent)),
            Some(File::Meta { parent, agent }) => {
                let (session, parent) = (SessionRef::within(agent, parent), SessionRef::new(parent));
                resume(saved, Companion { session, parent: Some(parent) })
            }
            Some(File::ToolOutput { session, .. }) => {
                resume(saved, Companion { session: SessionRef::new(session), parent: None })
            }
            Some(File::SideRequests { session, .. }) => resume(saved, SideRequests::new(session)),
            Some(File::DesktopRecord { .. }) => resume(saved, DesktopReader),
            None => resume(saved, Transcript::default()),
        }
    }
}

enum File<'a> {
    Main {
        session: &'a str,
    },
    /// Before 2.1 this file was beside its parent's, so `parent` is `None` and comes from the lines.
    Subagent {
        parent: Option<&'a str>,
        agent: &'a str,
    },
    Meta {
        parent: &'a str,
        agent: &'a str,
    },
    SideRequests {
        session: &'a str,
        name: &'a str,
    },
    ToolOutput {
        session: &'a str,
        name: &'a str,
    },
    DesktopRecord {
        name: &'a str,
    },
}

impl<'a> File<'a> {
    fn at(path: &'a Path) -> Option<Self> {
        let names = components(path);
        let (&name, folders) = names.split_last()?;
        let parent = folders.windows(2).rfind(|pair| pair[1] == "subagents").map(|pair| pair[0]);
        if let [.., session, "tool-results"] = *folders {
            return (!name.ends_with(".tmp")).then_some(Self::ToolOutput { session, name });
        }
        // Backup copies have a longer extension, such as `.orphaned-1.jsonl`, and are not read.
        let (stem, extension) = name.split_once('.')?;
        match (stem.strip_prefix("agent-"), extension) {
            (Some(agent), "jsonl") => Some(Self::Subagent { parent, agent }),
            (Some(agent), "meta.json") => Some(Self::Meta { parent: parent?, agent }),
            (_, "jsonl.record") if folders.ends_with(&["subagents", "model-calls"]) => {
                Some(Self::SideRequests { session: parent?, name })
            }
            (None, "json") if stem.starts_with("local_") => Some(Self::DesktopRecord { name }),
            (None, "jsonl") if parent.is_none() => {
                let other = matches!(stem, "" | "history" | "journal" | "audit");
                (!other).then_some(Self::Main { session: stem })
            }
            _ => None,
        }
    }
}

/// Reads a subagent's `.meta.json`, and names the session of a tool's oversized output.
#[derive(Serialize, Deserialize)]
struct Companion {
    session: SessionRef,
    parent: Option<SessionRef>,
}

impl Reader for Companion {
    fn session(&self) -> Option<SessionRef> {
        Some(self.session.clone())
    }

    fn read(&mut self, text: &str, out: &mut Output) -> Result<(), Unreadable> {
        #[derive(Deserialize)]
        struct Meta {
            description: Lenient<String>,
        }

        // The parent is set here too. The subagent's log may never be written, and forgetting the
        // parent must still remove this file.
        self.parent.iter().for_each(|parent| out.fact(Fact::Parent(parent.clone())));
        out.title(TitleRank::Generated, serde_json::from_str::<Meta>(text)?.description.owned());
        Ok(())
    }
}
