//! Merges a session's title, directory, branch and parent from its files, with the same result in any order.

use std::cmp::Ordering;

use rusqlite::types::Type;
use rusqlite::{Connection, params};
use serde::{Deserialize, Serialize};

use super::session::{SessionWriter, find_or_create_session};
use super::{EventRef, to_json};
use crate::model::{Digest, Fact, TitleRank, project_of};
use crate::store::columns::{EventKind, millis};
use crate::store::versions::Precedence;
use crate::store::{Cached, OriginalId, SessionId};

const TITLE_CHARACTERS: usize = 200;
const PROMPT_TITLE_CHARACTERS: usize = 100;
/// The rank of a directory taken from another session: above a guess, and below one that the session records.
const INHERITED_CWD_RANK: u8 = 3;

#[derive(Clone, PartialEq)]
pub(super) struct Metadata {
    pub visible: bool,
    pub host: Option<SessionId>,
    pub event_ref: EventRef,
    forked_from: Option<String>,
    forked_at: Option<i64>,
    public: PublicFields,
    sources: Provenances,
}

/// What the `sessions` view and a session's event show.
#[derive(Clone, PartialEq)]
struct PublicFields {
    parent: Option<SessionId>,
    project: Option<String>,
    cwd: Option<String>,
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
        let sql = "SELECT claims, visible, host, event, revision, forked_from, forked_at, parent, project, cwd, git_branch, title FROM session_rows WHERE id = ?";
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
                sources: sources
                    .map_err(|error| rusqlite::Error::FromSqlConversionFailure(0, Type::Text, error.into()))?,
            })
        })
    }

    pub fn is_subagent(&self) -> bool {
        self.public.parent.is_some()
    }

    fn set_inherited_cwd(&mut self, cwd: &str, original: OriginalId) {
        if self.sources.place.is_none_or(|current| current.rank <= INHERITED_CWD_RANK) {
            self.sources.place =
                Some(Provenance { rank: INHERITED_CWD_RANK, file: Digest::default(), original, start: 0 });
            self.public.project = project_of(cwd).map(str::to_owned);
            self.public.cwd = Some(cwd.to_owned());
        }
    }

    fn set_title(&mut self, source: Provenance, title: &str, db: &Connection) -> rusqlite::Result<()> {
        if let Some(title) = one_line(title, TITLE_CHARACTERS)
            && source.replace_if_last(&mut self.sources.title, db)?
        {
            self.public.title = Some(title);
        }
        Ok(())
    }
}

impl SessionWriter<'_, '_> {
    pub fn apply_facts(&mut self, metadata: &mut Metadata, facts: Vec<(u64, Fact)>) -> rusqlite::Result<()> {
        let (file, original) = (Digest::of(self.origin.name), self.origin.original);
        // All facts of a document have offset 0, so their order breaks the tie.
        let (mut place_rank, mut has_branch) = (0, false);
        for (start, fact) in facts {
            let source = |rank| Provenance { rank, file, original, start };
            let Metadata { public, sources, .. } = metadata;
            let mut place = |rank, project: Option<&str>, cwd: Option<&str>| {
                if project.or(cwd).is_some_and(|text| !text.is_empty())
                    && rank > place_rank
                    && source(rank).replace_if_first(&mut sources.place, self.db)?
                {
                    (public.project, public.cwd, place_rank) =
                        (project.map(str::to_owned), cwd.map(str::to_owned), rank);
                }
                Ok::<_, rusqlite::Error>(())
            };
            match fact {
                Fact::Project(project) => place(1, Some(&project), None)?,
                Fact::LikelyCwd(cwd) => place(2, project_of(&cwd), Some(&cwd))?,
                Fact::Cwd(cwd) => place(INHERITED_CWD_RANK + 1, project_of(&cwd), Some(&cwd))?,
                Fact::CwdOf(cwd_session) => self.inherit_cwd(metadata, &cwd_session.id)?,
                Fact::Branch(branch) => {
                    if !branch.is_empty() && !has_branch && source(0).replace_if_first(&mut sources.branch, self.db)? {
                        (public.branch, has_branch) = (Some(branch), true);
                    }
                }
                Fact::Parent(parent) if parent.id != self.name => {
                    public.parent = Some(find_or_create_session(self.db, self.origin.agent, &parent)?)
                }
                Fact::Forked { from, at } => {
                    (metadata.forked_from, metadata.forked_at) = (from.map(|from| from.id), millis(at))
                }
                Fact::Title(rank, title) => metadata.set_title(source(rank as u8), &title, self.db)?,
                Fact::TitleIfHeld(key, title) => {
                    if self
                        .db
                        .any("SELECT 1 FROM steps WHERE session = ? AND key = ?", params![self.id, self.key(key)])?
                    {
                        metadata.set_title(source(TitleRank::Summary as u8), &title, self.db)?;
                    }
                }
                Fact::Parent(_) | Fact::ActiveAt(_) | Fact::Exists => {}
            }
        }
        if self.prompts_changed && metadata.sources.title.is_none() {
            metadata.public.title = self.first_prompt()?;
        }
        Ok(())
    }

    fn inherit_cwd(&self, metadata: &mut Metadata, cwd_session: &str) -> rusqlite::Result<()> {
        self.db.change("UPDATE session_rows SET cwd_from = ? WHERE id = ?", params![cwd_session, self.id])?;
        let sql = "SELECT cwd FROM session_rows WHERE agent = ? AND name = ? AND cwd IS NOT NULL";
        if let Some(cwd) = self.db.first(sql, [self.origin.agent, cwd_session], |row| row.get::<_, String>(0))? {
            metadata.set_inherited_cwd(&cwd, self.origin.original);
        }
        Ok(())
    }

    fn propagate_cwd(&mut self, cwd: &str) -> rusqlite::Result<()> {
        let sql = "SELECT id FROM session_rows WHERE cwd_from = ? AND +agent = ? AND id <> ?";
        let cwd_session = params![self.name, self.origin.agent, self.id];
        for id in self.db.all(sql, cwd_session, |row| row.get(0))? {
            let before = Metadata::of(self.db, id)?;
            let mut now = before.clone();
            now.set_inherited_cwd(cwd, self.origin.original);
            self.update(id, now, &before)?;
        }
        Ok(())
    }

    fn first_prompt(&self) -> rusqlite::Result<Option<String>> {
        let sql = "SELECT text FROM steps WHERE session = ? AND role IN (?, ?) AND NOT declared_copy AND withdrawn < 2 ORDER BY position LIMIT 1";
        let first =
            |roles: [&str; 2]| self.db.first(sql, params![self.id, roles[0], roles[1]], |row| row.get::<_, String>(0));
        let text = match first(["user", "task"])? {
            None => first(["command"; 2])?,
            prompt => prompt,
        };
        Ok(text.and_then(|text| one_line(&text, PROMPT_TITLE_CHARACTERS)))
    }

    pub fn save_metadata(&mut self, now: Metadata, before: &Metadata) -> rusqlite::Result<()> {
        if let Some(cwd) = now.public.cwd.as_ref().filter(|_| now.public.cwd != before.public.cwd) {
            self.propagate_cwd(cwd)?;
        }
        if (now.public.parent, &now.forked_from, now.forked_at)
            != (before.public.parent, &before.forked_from, before.forked_at)
        {
            self.family_changed();
        }
        self.update(self.id, now, before)
    }

    fn update(&mut self, id: SessionId, mut now: Metadata, before: &Metadata) -> rusqlite::Result<()> {
        if before.visible && now.public != before.public {
            now.event_ref = self.writer.emit(EventKind::Session, id, id.0, now.event_ref)?;
        }
        let Metadata {
            visible,
            host,
            event_ref: EventRef { event, revision },
            forked_from,
            forked_at,
            public,
            sources,
        } = now;
        let PublicFields { parent, project, cwd, branch, title } = public;
        self.db.change(
            "UPDATE session_rows SET visible = ?, host = ?, event = ?, revision = ?, forked_from = ?, forked_at = ?, parent = ?, project = ?, cwd = ?,
             git_branch = ?, title = ?, claims = ? WHERE id = ?",
            params![visible, host, event, revision, forked_from, forked_at, parent, project, cwd, branch, title, to_json(&sources)?, id],
        )?;
        Ok(())
    }
}

fn one_line(text: &str, characters: usize) -> Option<String> {
    // SQLite's text functions, and its shell, end a text at a NUL.
    let words = text.split(|c: char| c.is_whitespace() || c == '\0').filter(|word| !word.is_empty());
    let mut spaced = words.flat_map(|word| std::iter::once(' ').chain(word.chars())).skip(1);
    let mut line: String = spaced.by_ref().take(characters).collect();
    line.extend(spaced.next().map(|_| '…'));
    Some(line).filter(|line| !line.is_empty())
}
