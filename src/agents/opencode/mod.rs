//! OpenCode: one SQLite database whose rows change in place. Each session's rows are exported as a
//! document, which is what is kept and read.

mod database;
mod rows;
mod session;
mod tools;

use std::path::{Path, PathBuf};

use rusqlite::Connection;

use self::session::Export;
use super::common::components;
use super::{Agent, Environment, Part, Reader, resume};
use crate::model::{Shape, Source};

const EXPORT_EXTENSION: &str = ".opencode.json";

pub(super) struct OpenCode;

impl Agent for OpenCode {
    fn name(&self) -> &'static str {
        "opencode"
    }

    fn parser_version(&self) -> u32 {
        1
    }

    fn variables(&self) -> &'static [&'static str] {
        &["XDG_DATA_HOME", "OPENCODE_DB"]
    }

    fn roots(&self, environment: &Environment) -> Vec<PathBuf> {
        let data = environment.path_or("XDG_DATA_HOME", ".local/share").join("opencode");
        let chosen = environment.path("OPENCODE_DB").map(|database| data.join(database));
        let elsewhere = chosen.as_deref().and_then(Path::parent).filter(|folder| *folder != data);
        [Some(data.as_path()), elsewhere].into_iter().flatten().map(Path::to_owned).collect()
    }

    /// Its folders hold checkouts and git objects.
    fn enters(&self, folder: &Path) -> bool {
        folder.as_os_str().is_empty()
    }

    fn source(&self, file: &Path) -> Option<Source> {
        let [name] = components(file)[..] else { return None };
        if name.ends_with(EXPORT_EXTENSION) {
            return Some(Source::new(name, Shape::Document));
        }
        // `OPENCODE_DB` may give it any name. Another program's database has no parts.
        matches!(file.extension()?.to_str()?, "db" | "sqlite" | "sqlite3")
            .then(|| Source::new(name, Shape::Database))
    }

    fn reader(&self, _file: &Path, saved: Option<&str>) -> serde_json::Result<Box<dyn Reader>> {
        resume(saved, Export)
    }

    fn resume_command(&self, native_id: &str) -> Option<Vec<String>> {
        Some(["opencode", "--session", native_id].map(String::from).into())
    }

    fn parts(&self, _file: &Path, database: &Connection) -> rusqlite::Result<Vec<Part>> {
        database::parts(database)
    }

    fn export(&self, part: &Part, database: &Connection) -> rusqlite::Result<Vec<u8>> {
        database::export(&part.id, database)
    }
}
