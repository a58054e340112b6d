//! Merges a session's title, directory, branch and parent from its files, with the same result in any order.

use std::cmp::Ordering;

use rusqlite::types::Type;
use rusqlite::{Connection, params};
use serde::{Deserialize, Serialize};

use super::repository::Repository;
use super::session::{Pass, SessionWriter, find_or_create_session};
use super::{EventRef, Writer, to_json};
use crate::model::title;
use crate::model::{Digest, Fact, Place, TitleRank, project_of};
use crate::store::columns::{EventKind, millis};
use crate::store::versions::Precedence;
use crate::store::{Cached, OriginalId, Rows, SessionId};

/// How many prompts may be tried for a title.
const TITLE_PROMPTS: usize = 20;

/// Sources of a session's place, weakest first. The numbers are stored.
#[derive(Clone, Copy, strum::FromRepr)]
#[repr(u8)]
pub(in crate::store) enum PlaceRank {
    Project = 1,
    LikelyCwd = 2,
    /// The directory of another session.
    InheritedCwd = 3,
    Cwd = 4,
    Chosen = 5,
}

#[derive(Clone, Default, PartialEq)]
pub(super) struct Metadata {
    pub visible: bool,
    pub host: Option<SessionId>,
    pub event_ref: EventRef,
    forked_from: Option<String>,
    forked_at: Option<i64>,
    pub public: PublicFields,
    /// The name that `cwd` alone gives, or that the agent recorded in place of a directory.
    pub folder_name: Option<String>,
    pub repository: Repository,
    sources: Provenances,
}

/// What the `sessions` view and a session's event show.
#[derive(Clone, Default, PartialEq)]
pub(super) struct PublicFields {
    pub parent: Option<SessionId>,
    pub project: Option<String>,
    pub cwd: Option<String>,
    branch: Option<String>,
    title: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
struct Provenances {
    place: Option<Provenance>,
    branch: Option<Provenance>,
    title: Option<Provenance>,
}

/// Where a value was read, which decides whether another may replace it. Stored as JSON in `session_rows.claims`, so
/// the field names here and in `Provenances` must not change.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Provenance {
    rank: u8,
    file: Digest,
    original: OriginalId,
    start: u64,
}

impl Provenance {
    /// Replaces `current` if this has a higher rank. At equal rank, it wins if it is earlier in the same file,
    /// or is in a newer version of that file.
    fn replace_if_first(self, current: &mut Option<Self>, db: &Connection) -> rusqlite::Result<bool> {
        self.replace(current, db, |current, age| {
            self.file == current.file && age.then(current.start.cmp(&self.start)).is_ge()
        })
    }

    fn replace_if_last(self, current: &mut Option<Self>, db: &Connection) -> rusqlite::Result<bool> {
        self.replace(current, db, |current, age| age.then(self.start.cmp(&current.start)).is_ge())
    }

    /// `wins_a_tie` gets the current provenance, and `Greater` if this one's original is the newer.
    fn replace(
        self,
        current: &mut Option<Self>,
        db: &Connection,
        wins_a_tie: impl Fn(Self, Ordering) -> bool,
    ) -> rusqlite::Result<bool> {
        let version = |original| Precedence::of(db, original).map(|precedence| precedence.version);
        let wins = match *current {
            None => true,
            Some(current) if self.rank != current.rank => self.rank > current.rank,
            Some(current) if self.original == current.original => wins_a_tie(current, Ordering::Equal),
            Some(current) => wins_a_tie(current, version(self.original)?.cmp(&version(current.original)?)),
        };
        if wins {
            *current = Some(self);
        }
        Ok(wins)
    }
}

impl Metadata {
    pub fn of(db: &Connection, id: SessionId) -> rusqlite::Result<Self> {
        let sql = "SELECT claims, visible, host, event, revision, forked_from, forked_at, parent, project, cwd, git_branch, title,
                   folder_name, repository, repository_rank, needs_lookup FROM session_rows WHERE id = ?";
        db.one(sql, [id], |row| {
            let (sources, visible, host, event, revision, forked_from, forked_at, parent, project, cwd, branch, title) =
                row.try_into()?;
            let sources = Option::<String>::as_deref(&sources).map_or(Ok(Provenances::default()), serde_json::from_str);
            Ok(Self {
                visible,
                host,
                event_ref: EventRef { event, revision },
                forked_from,
                forked_at,
                public: PublicFields { parent, project, cwd, branch, title },
                folder_name: row.get(12)?,
                repository: Repository { folder: row.get(13)?, rank: row.get(14)?, needs_lookup: row.get(15)? },
                sources: sources
                    .map_err(|error| rusqlite::Error::FromSqlConversionFailure(0, Type::Text, error.into()))?,
            })
        })
    }

    pub fn is_subagent(&self) -> bool {
        self.public.parent.is_some()
    }

    pub fn place(&self) -> Place {
        Place {
            project: self.public.project.clone(),
            folder_name: self.folder_name.clone(),
            cwd: self.public.cwd.clone(),
            repository: self.repository.folder.clone(),
        }
    }

    /// The fields that decide the project.
    pub fn project_inputs(&self) -> impl PartialEq {
        (self.public.parent, &self.public.cwd, &self.folder_name, &self.repository)
    }

    pub fn set_cwd(&mut self, cwd: &str) {
        if self.public.cwd.as_deref() != Some(cwd) {
            self.public.cwd = Some(cwd.to_owned());
            self.folder_name = project_of(cwd).map(str::to_owned);
            self.repository = Repository::unknown();
        }
    }

    fn set_inherited_cwd(&mut self, from: &Self, original: OriginalId) {
        if let Some(cwd) = &from.public.cwd
            && self.sources.place.is_none_or(|current| current.rank <= PlaceRank::InheritedCwd as u8)
        {
            self.sources.place =
                Some(Provenance { rank: PlaceRank::InheritedCwd as u8, file: Digest::default(), original, start: 0 });
            self.set_cwd(cwd);
            // The repository is shared by directory, so the other session's lookup counts for this one.
            self.repository.needs_lookup &= from.repository.needs_lookup;
        }
    }

    fn set_title(&mut self, source: Provenance, title: &str, db: &Connection) -> rusqlite::Result<()> {
        if let Some(title) = title::of_agent(title)
            && source.replace_if_last(&mut self.sources.title, db)?
        {
            self.public.title = Some(title);
        }
        Ok(())
    }
}

impl SessionWriter<'_, '_> {
    pub fn apply_facts(&mut self, metadata: &mut Metadata, rows: &Rows) -> rusqlite::Result<()> {
        let (file, original) = (Digest::of(self.origin.name), self.origin.original);
        // All facts of a document have offset 0, so their order breaks the tie.
        let (mut place_rank, mut has_branch) = (0, false);
        for &(start, ref fact) in &rows.facts {
            let source = |rank| Provenance { rank, file, original, start };
            let Metadata { public, sources, .. } = metadata;
            let mut wins_place = |rank: PlaceRank, text: &str| {
                let rank = rank as u8;
                let wins = !text.is_empty()
                    && rank > place_rank
                    && source(rank).replace_if_first(&mut sources.place, self.db)?;
                if wins {
                    place_rank = rank;
                }
                Ok::<_, rusqlite::Error>(wins)
            };
            match fact {
                Fact::Project(name) if wins_place(PlaceRank::Project, name)? => {
                    metadata.folder_name = Some(name.clone())
                }
                Fact::LikelyCwd(cwd) if wins_place(PlaceRank::LikelyCwd, cwd)? => metadata.set_cwd(cwd),
                Fact::Cwd(cwd) if wins_place(PlaceRank::Cwd, cwd)? => metadata.set_cwd(cwd),
                Fact::ChosenCwd(cwd) if wins_place(PlaceRank::Chosen, cwd)? => metadata.set_cwd(cwd),
                Fact::ChosenProject(name) if wins_place(PlaceRank::Chosen, name)? => {
                    (metadata.public.cwd, metadata.folder_name) = (None, Some(name.clone()));
                    metadata.repository = Repository::default();
                }
                Fact::CwdOf(cwd_session) => self.inherit_cwd(metadata, &cwd_session.id)?,
                Fact::Branch(branch) => {
                    if !branch.is_empty() && !has_branch && source(0).replace_if_first(&mut sources.branch, self.db)? {
                        (public.branch, has_branch) = (Some(branch.clone()), true);
                    }
                }
                Fact::Parent(parent) if parent.id != self.name => {
                    public.parent = Some(find_or_create_session(self.db, self.origin.agent, parent)?)
                }
                Fact::UsageInParent => self.count_usage_in_parent()?,
                Fact::Forked { from, at } => {
                    (metadata.forked_from, metadata.forked_at) =
                        (from.as_ref().map(|from| from.id.clone()), millis(*at))
                }
                Fact::Title(rank, title) => metadata.set_title(source(*rank as u8), title, self.db)?,
                Fact::TitleIfHeld(key, title) => {
                    if self
                        .db
                        .any("SELECT 1 FROM steps WHERE session = ? AND key = ?", params![self.id, self.key(*key)])?
                    {
                        metadata.set_title(source(TitleRank::Summary as u8), title, self.db)?;
                    }
                }
                Fact::Project(_) | Fact::LikelyCwd(_) | Fact::Cwd(_) | Fact::Repository { .. } => {}
                Fact::ChosenCwd(_) | Fact::ChosenProject(_) | Fact::Model(_) => {}
                Fact::Parent(_) | Fact::ActiveAt(_) | Fact::Exists => {}
            }
        }
        if let Some(cwd) = &metadata.public.cwd {
            metadata.repository.learn_from_rows(cwd, rows);
        }
        let is_reparse = self.origin.pass == Pass::Reparse;
        if is_reparse && metadata.public.title.as_deref().and_then(title::of_agent).is_none() {
            // An earlier version took any title from the agent.
            metadata.sources.title = None;
        }
        if (self.prompts_changed || has_branch || is_reparse) && metadata.sources.title.is_none() {
            metadata.public.title = self.title_from_prompts(metadata.public.branch.as_deref())?;
        }
        Ok(())
    }

    fn inherit_cwd(&self, metadata: &mut Metadata, cwd_session: &str) -> rusqlite::Result<()> {
        self.db.change("UPDATE session_rows SET cwd_from = ? WHERE id = ?", params![cwd_session, self.id])?;
        let sql = "SELECT id FROM session_rows WHERE agent = ? AND name = ? AND cwd IS NOT NULL";
        if let Some(id) = self.db.first(sql, [self.origin.agent, cwd_session], |row| row.get(0))? {
            metadata.set_inherited_cwd(&Metadata::of(self.db, id)?, self.origin.original);
        }
        Ok(())
    }

    /// A session that takes the directory may have others that take it in turn, such as its subagents.
    fn propagate_cwd(&mut self, from: &Metadata) -> rusqlite::Result<()> {
        let sql = "SELECT id, name FROM session_rows WHERE cwd_from = ? AND +agent = ? AND id <> ?";
        let mut changed = vec![self.name.clone()];
        while let Some(source) = changed.pop() {
            for (id, name) in self.db.all(sql, params![source, self.origin.agent, self.id], |row| row.try_into())? {
                let before = Metadata::of(self.db, id)?;
                let mut now = before.clone();
                now.set_inherited_cwd(from, self.origin.original);
                changed.extend((now.public.cwd != before.public.cwd).then_some(name));
                self.writer.save_metadata(id, now, &before)?;
            }
        }
        Ok(())
    }

    fn title_from_prompts(&self, branch: Option<&str>) -> rusqlite::Result<Option<String>> {
        let mut prompts = self.db.prepare_cached(
            "SELECT role, text FROM steps WHERE session = ? AND role IN ('user', 'task', 'command')
             AND NOT declared_copy AND withdrawn < 2 ORDER BY position",
        )?;
        title::of_prompts(prompts.query_map([self.id], |row| row.try_into())?.take(TITLE_PROMPTS), branch)
    }

    pub fn save_metadata(&mut self, now: Metadata, before: &Metadata) -> rusqlite::Result<()> {
        if now.public.cwd != before.public.cwd {
            self.propagate_cwd(&now)?;
        }
        if (now.public.parent, &now.forked_from, now.forked_at)
            != (before.public.parent, &before.forked_from, before.forked_at)
        {
            self.family_changed();
        }
        self.writer.save_metadata(self.id, now, before)
    }
}

impl Writer<'_> {
    /// Returns the session's subagents if its project changed.
    pub(super) fn write_metadata(
        &mut self,
        id: SessionId,
        mut now: Metadata,
        before: &Metadata,
    ) -> rusqlite::Result<Vec<SessionId>> {
        if before.visible && now.public != before.public {
            now.event_ref = self.emit(EventKind::Session, id, id.0, now.event_ref)?;
        } else if before.visible && now.repository.folder != before.repository.folder {
            // A push filter may match the repository's folder.
            self.journal(EventKind::Session, id, id.0)?;
        }
        let Metadata { visible, host, event_ref, forked_from, forked_at, public, folder_name, repository, sources } =
            now;
        let PublicFields { parent, project, cwd, branch, title } = public;
        self.db.change(
            "UPDATE session_rows SET visible = ?, host = ?, event = ?, revision = ?, forked_from = ?, forked_at = ?, parent = ?, project = ?, cwd = ?,
             git_branch = ?, title = ?, claims = ?, folder_name = ?, repository = ?, repository_rank = ?, needs_lookup = ? WHERE id = ?",
            params![visible, host, event_ref.event, event_ref.revision, forked_from, forked_at, parent, project, cwd,
                branch, title, to_json(&sources)?, folder_name, repository.folder, repository.rank, repository.needs_lookup, id],
        )?;
        if project == before.public.project {
            return Ok(Vec::new());
        }
        self.db.all("SELECT id FROM session_rows WHERE parent = ?", [id], |row| row.get(0))
    }
}
