//! OpenCode: one SQLite database whose rows change in place. Each session's rows are exported as a
//! document, which is stored and parsed. Older versions had a file for each row.

mod database;
mod import;
mod rows;
mod session;
mod storage;
mod tools;

use std::path::{Path, PathBuf};

use self::session::Export;
use super::common::components;
use super::{Agent, Environment, Import, Info, Reader, Recovery, resume};
use crate::model::{Shape, Source};

const EXPORT_EXTENSION: &str = ".opencode.json";

pub(super) struct OpenCode;

pub(super) static INFO: Info = Info {
    name: "opencode",
    parser_version: 2,
    variables: &["XDG_DATA_HOME", "OPENCODE_DB"],
    root_within_home: None,
    files_beside_root: &[],
    prompt_command: Some(&["opencode", "--prompt"]),
    resume_command: |id| Some(["opencode", "--session", id].map(String::from).into()),
};

impl Agent for OpenCode {
    fn info(&self) -> &'static Info {
        &INFO
    }

    fn roots(&self, environment: &Environment) -> Vec<PathBuf> {
        roots(environment, "opencode", "OPENCODE_DB")
    }

    /// The other folders hold checkouts or git objects, or are too many to watch (one per message).
    fn enters(&self, folder: &Path) -> bool {
        matches!(components(folder)[..], [] | ["storage"] | ["storage", "session"] | ["storage", "session", _])
    }

    fn source(&self, file: &Path) -> Option<Source> {
        let name = match components(file)[..] {
            [name] => name,
            ["storage", "session", _, name] => {
                let shape = if name.ends_with(EXPORT_EXTENSION) {
                    Shape::Document
                } else {
                    Shape::Container(&storage::Storage)
                };
                return name.ends_with(".json").then(|| Source::new(format!("storage/{name}"), shape));
            }
            _ => return None,
        };
        // The database outranks `storage`, since an upgrade copies those files into it and leaves them
        // in place.
        if name.ends_with(EXPORT_EXTENSION) {
            return Some(Source { rank: 1, ..Source::new(name, Shape::Document) });
        }
        // `OPENCODE_DB` can give the database any name. An unrelated database yields no sessions.
        matches!(file.extension()?.to_str()?, "db" | "sqlite" | "sqlite3")
            .then(|| Source::new(name, Shape::Container(&database::DATABASE)))
    }

    fn reader(&self, file: &Path, saved: Option<&str>) -> serde_json::Result<Box<dyn Reader>> {
        resume(saved, if file.starts_with("storage") { Export::OfFiles } else { Export::OfRows })
    }

    fn recovery(&self, native_id: &str, _: &Path) -> Recovery {
        recovery(native_id, &["opencode", "import"])
    }
}

/// The data folder of OpenCode or of a fork of it, and the folder of the database that `variable` names.
pub(super) fn roots(environment: &Environment, name: &str, variable: &str) -> Vec<PathBuf> {
    let data = environment.path_or("XDG_DATA_HOME", ".local/share").join(name);
    let chosen = environment.path(variable).map(|database| data.join(database));
    let elsewhere = chosen.as_deref().and_then(Path::parent).filter(|folder| *folder != data);
    [Some(data.as_path()), elsewhere].into_iter().flatten().map(Path::to_owned).collect()
}

pub(super) fn recovery(native_id: &str, command: &'static [&'static str]) -> Recovery {
    Recovery::Import(Import {
        export_name: format!("{native_id}{EXPORT_EXTENSION}"),
        import_name: format!("{native_id}.opencode-import"),
        convert: import::convert,
        command,
    })
}
