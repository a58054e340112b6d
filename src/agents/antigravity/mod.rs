//! Antigravity: each conversation has two logs of the same steps. Tokens, titles and the working
//! directory are in other files.

mod companions;
mod generations;
mod log;
mod step;
mod tools;

use std::path::{Path, PathBuf};

use self::companions::Companion;
use self::log::Log;
use super::common::{components, is_uuid};
use super::{Agent, Environment, Info, Reader, Recovery, resume};
use crate::model::{SessionRef, Shape, Source};

/// The app, the IDE, the CLI and the editor protocol's server.
const PRODUCTS: [&str; 4] = ["antigravity", "antigravity-ide", "antigravity-cli", "antigravity-acp"];
const GENERATED: &str = ".system_generated";

pub(super) struct Antigravity;

static INFO: Info = Info {
    name: "antigravity",
    parser_version: 2,
    variables: &[],
    root_within_home: None,
    files_beside_root: &[],
    prompt_command: None,
    resume_command: |id| Some(["agy", "--conversation", id].map(String::from).into()),
};

impl Agent for Antigravity {
    fn info(&self) -> &'static Info {
        &INFO
    }

    fn roots(&self, environment: &Environment) -> Vec<PathBuf> {
        PRODUCTS.map(|product| environment.home().join(".gemini").join(product)).into()
    }

    fn enters(&self, folder: &Path) -> bool {
        let names = components(folder);
        let names = below_product(&names);
        matches!(names, [] | ["brain" | "conversations" | "annotations" | "cache"])
            || matches!(conversation(names), Some((_, [] | [GENERATED] | [GENERATED, "logs" | "subagents"])))
    }

    fn source(&self, file: &Path) -> Option<Source> {
        let name = file.file_name()?.to_str()?;
        Some(match File::at(file)? {
            // Either log outranks the database, which may count the same tokens.
            File::Log { id, full } => {
                Source { rank: 1 + u8::from(full), ..Source::new(format!("{id}/{name}"), Shape::Log) }
            }
            File::Generations => Source::companion(name, Shape::Container(&generations::DATABASE)),
            File::Summaries => Source::companion(file.to_str()?, Shape::Container(&companions::SUMMARIES)),
            File::Companion(Companion::History) => Source::companion(name, Shape::Index),
            File::Companion(Companion::Latest) => Source::companion(name, Shape::IndexDocument),
            File::Companion(_) => Source::companion(name, Shape::Document),
        })
    }

    fn reader(&self, file: &Path, saved: Option<&str>) -> serde_json::Result<Box<dyn Reader>> {
        match File::at(file) {
            Some(File::Log { id, full }) => resume(saved, Log::new(id, full)),
            Some(File::Companion(companion)) => resume(saved, companion),
            _ => Err(serde::de::Error::custom("not a file that Antigravity's readers take")),
        }
    }

    fn recovery(&self, _: &str, _: &Path) -> Recovery {
        Recovery::Impossible
    }
}

enum File<'a> {
    /// The log that is not `full` truncates long fields.
    Log {
        id: &'a str,
        full: bool,
    },
    Generations,
    Summaries,
    Companion(Companion),
}

impl<'a> File<'a> {
    fn at(path: &'a Path) -> Option<Self> {
        let names = components(path);
        let (&name, folders) = below_product(&names).split_last()?;
        let (stem, extension) = name.split_once('.')?;
        let session = SessionRef::new(stem);
        Some(Self::Companion(match (folders, stem, extension) {
            ([], "conversation_summaries", "db") => return Some(Self::Summaries),
            (["conversations"], _, "db") => return Some(Self::Generations),
            (["conversations"], _, generations::EXTENSION) => Companion::Generations(session),
            ([], _, companions::SUMMARY_EXTENSION) => Companion::Summary(session),
            ([], "history", "jsonl") => Companion::History,
            (["cache"], "last_conversations", "json") => Companion::Latest,
            (["annotations"], _, "pbtxt") => Companion::Annotation(session),
            _ => match (conversation(folders)?, name) {
                ((id, [GENERATED, "logs"] | []), "transcript.jsonl" | "transcript_full.jsonl") => {
                    return Some(Self::Log { id, full: stem == "transcript_full" });
                }
                ((parent, [GENERATED, "subagents"]), _) if extension == "json" => {
                    Companion::Subagent { child: session, parent: SessionRef::new(parent) }
                }
                _ => return None,
            },
        }))
    }
}

/// Strips the product's folder, which is present when the root is `~/.gemini` itself.
fn below_product<'n, 'a>(names: &'n [&'a str]) -> &'n [&'a str] {
    match names {
        [product, rest @ ..] if PRODUCTS.contains(product) => rest,
        _ => names,
    }
}

/// A conversation's id and the path within its folder, whether or not the root is `brain` itself.
fn conversation<'n, 'a>(folders: &'n [&'a str]) -> Option<(&'a str, &'n [&'a str])> {
    match folders {
        ["brain", id, rest @ ..] => Some((id, rest)),
        [id, rest @ ..] if is_uuid(id) => Some((id, rest)),
        _ => None,
    }
}
