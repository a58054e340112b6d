//! Kiro and Amazon Q, in three unrelated formats. None has token counts.

mod cli;
mod database;
mod description;
mod history;
mod ide;
mod tools;

use std::path::{Path, PathBuf};

use self::description::DescriptionReader;
use super::common::{components, is_uuid};
use super::{Agent, Environment, Info, ProfileLayout, Reader, Recovery, resume};
use crate::model::{SessionRef, Shape, Source};

const DATABASE_NAME: &str = "data.sqlite3";
const EXPORT_EXTENSION: &str = ".kiro.json";
const IDE_PREFIX: &str = "sess_";

pub(super) struct Kiro;

static INFO: Info = Info {
    name: "kiro",
    parser_version: 1,
    variables: &["KIRO_HOME", "XDG_DATA_HOME"],
    root_within_home: Some("sessions"),
    files_beside_root: &[],
    prompt_command: Some(&["kiro-cli", "chat"]),
    resume_command: |id| {
        let version = id.starts_with(IDE_PREFIX).then_some("--v3");
        Some(["kiro-cli", "chat", "--resume-id", id].into_iter().chain(version).map(String::from).collect())
    },
};

impl Agent for Kiro {
    fn info(&self) -> &'static Info {
        &INFO
    }

    fn roots(&self, environment: &Environment) -> Vec<PathBuf> {
        let data = [
            environment.path_or("XDG_DATA_HOME", ".local/share"),
            environment.home().join("Library/Application Support"),
        ];
        let databases = data.iter().flat_map(|folder| ["kiro-cli", "amazon-q"].map(|name| folder.join(name)));
        [environment.path_or("KIRO_HOME", ".kiro").join("sessions")].into_iter().chain(databases).collect()
    }

    fn profile_layouts(&self) -> &'static [ProfileLayout] {
        const { &[ProfileLayout::at("sessions")] }
    }

    fn enters(&self, folder: &Path) -> bool {
        match components(folder)[..] {
            [] => true,
            [name] => name != "snapshots",
            [_, session] => session.starts_with(IDE_PREFIX),
            _ => false,
        }
    }

    fn source(&self, file: &Path) -> Option<Source> {
        let name = file.file_name()?.to_str()?;
        Some(match File::at(file)? {
            File::CliLog(_) => Source { rank: Source::FULL_RANK, ..Source::new(name, Shape::Log) },
            File::IdeLog(id) => Source { rank: Source::FULL_RANK, ..Source::new(format!("{id}/{name}"), Shape::Log) },
            File::Description(id) => Source::companion(format!("{id}.json"), Shape::Document),
            File::Database => Source::new(format!("kiro/{name}"), Shape::Container(&database::DATABASE)),
            File::Export => Source { is_fallback: true, ..Source::new(name, Shape::Document) },
        })
    }

    fn reader(&self, file: &Path, saved: Option<&str>) -> serde_json::Result<Box<dyn Reader>> {
        match File::at(file) {
            Some(File::CliLog(id)) => resume(saved, cli::LogReader::new(SessionRef::new(id))),
            Some(File::IdeLog(id)) => resume(saved, ide::LogReader::new(SessionRef::new(id))),
            Some(File::Description(id)) => resume(saved, DescriptionReader(SessionRef::new(id))),
            _ => resume(saved, history::HistoryReader),
        }
    }

    fn recovery(&self, _: &str, transcript: &Path) -> Recovery {
        let is_log = transcript.extension().is_some_and(|extension| extension == "jsonl");
        if is_log { Recovery::Files { preparation: None } } else { Recovery::Impossible }
    }
}

/// A file, with the id of its session.
enum File<'a> {
    CliLog(&'a str),
    IdeLog(&'a str),
    Description(&'a str),
    Database,
    Export,
}

impl<'a> File<'a> {
    fn at(file: &'a Path) -> Option<Self> {
        let of_cli = |name: &'a str| match name.split_once('.')? {
            (id, "jsonl") => Some(Self::CliLog(id)),
            (id, "json") => Some(Self::Description(id)),
            _ => None,
        };
        match components(file)[..] {
            [DATABASE_NAME] => Some(Self::Database),
            [name] if name.ends_with(EXPORT_EXTENSION) => Some(Self::Export),
            [.., id, "messages.jsonl"] if id.starts_with(IDE_PREFIX) => Some(Self::IdeLog(id)),
            [.., id, "session.json"] if id.starts_with(IDE_PREFIX) => Some(Self::Description(id)),
            ["cli", name] => of_cli(name),
            [name] if is_uuid(name.split_once('.')?.0) => of_cli(name),
            _ => None,
        }
    }
}
