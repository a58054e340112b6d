//! Crush: an SQLite database in each project, and one list of those projects.

mod database;
mod session;

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use self::session::SessionReader;
use super::common::{Lenient, components};
use super::{Agent, Environment, Info, Output, ProjectLayout, ProjectList, Reader, Recovery, Unreadable, resume};
use crate::model::{Fact, SessionRef, Shape, Source};

const FOLDER: &str = ".crush";
const DATABASE: &str = "crush.db";
const LIST: &str = "projects.json";
const EXPORT_EXTENSION: &str = ".crush.json";

pub(super) struct Crush;

static INFO: Info = Info {
    name: "crush",
    parser_version: 1,
    variables: &["CRUSH_GLOBAL_DATA", "XDG_DATA_HOME"],
    root_within_home: Some(FOLDER),
    files_beside_root: &[],
    prompt_command: None,
    resume_command: |id| Some(["crush", "--session", id].map(String::from).into()),
};

static PROJECTS: ProjectLayout = ProjectLayout {
    root: FOLDER,
    marker: DATABASE,
    list: Some(ProjectList {
        name: LIST,
        roots: |text| serde_json::from_str(text).iter().flat_map(List::projects).map(|(_, root)| root).collect(),
    }),
};

impl Agent for Crush {
    fn info(&self) -> &'static Info {
        &INFO
    }

    fn roots(&self, environment: &Environment) -> Vec<PathBuf> {
        let usual = || environment.path_or("XDG_DATA_HOME", ".local/share").join("crush");
        vec![environment.path("CRUSH_GLOBAL_DATA").unwrap_or_else(usual)]
    }

    fn project_layout(&self) -> Option<&'static ProjectLayout> {
        Some(&PROJECTS)
    }

    fn enters(&self, folder: &Path) -> bool {
        folder.as_os_str().is_empty()
    }

    fn source(&self, file: &Path) -> Option<Source> {
        match components(file)[..] {
            [DATABASE] => Some(Source::new(DATABASE, Shape::Container(&database::DATABASE))),
            [LIST] => Some(Source::new(LIST, Shape::IndexDocument)),
            [name] if name.ends_with(EXPORT_EXTENSION) && name != EXPORT_EXTENSION => {
                Some(Source::new(name, Shape::Document))
            }
            _ => None,
        }
    }

    fn reader(&self, file: &Path, saved: Option<&str>) -> serde_json::Result<Box<dyn Reader>> {
        if file.ends_with(LIST) { resume(saved, ListReader) } else { resume(saved, SessionReader) }
    }

    fn recovery(&self, _: &str, transcript: &Path) -> Recovery {
        if transcript.ends_with(DATABASE) { Recovery::WhileInDatabase } else { Recovery::Impossible }
    }
}

#[derive(Deserialize)]
struct List {
    projects: Lenient<Vec<Lenient<Project>>>,
}

#[derive(Deserialize)]
struct Project {
    path: Lenient<String>,
    data_dir: Lenient<String>,
}

impl List {
    /// Each project's directory, and the folder of its database.
    fn projects(&self) -> impl Iterator<Item = (&str, PathBuf)> {
        self.projects.items().filter_map(|project| {
            let path = project.path.text()?;
            Some((path, Path::new(path).join(project.data_dir.text().unwrap_or(FOLDER)).components().collect()))
        })
    }
}

/// Gives a directory to the sessions of a database that is not in its project.
#[derive(Serialize, Deserialize)]
struct ListReader;

impl Reader for ListReader {
    fn read(&mut self, text: &str, out: &mut Output) -> Result<(), Unreadable> {
        for (cwd, folder) in serde_json::from_str::<List>(text)?.projects() {
            out.enter(&SessionRef::of_folder(&folder.to_string_lossy()));
            out.fact(Fact::Cwd(cwd.to_owned()));
        }
        Ok(())
    }
}
