//! A session's title, directory, branch and parent, whichever files tell of them and in whatever order.

use rusqlite::types::Type;
use rusqlite::{Connection, params};
use serde::{Deserialize, Serialize};

use super::section::{Section, thread_id};
use super::{EventRef, to_json};
use crate::model::{Digest, Fact, TitleRank, project_of};
use crate::store::columns::{EventKind, millis};
use crate::store::{Cached, OriginalId, SessionId};

const TITLE_CHARACTERS: usize = 200;
const PROMPT_TITLE_CHARACTERS: usize = 100;
/// The rank of a directory that another session lends: above a guess, below the session's own word.
const LENT: u8 = 3;

#[derive(Clone, PartialEq)]
pub(super) struct Description {
    pub visible: bool,
    pub host: Option<SessionId>,
    pub announced: EventRef,
    forked_from: Option<String>,
    forked_at: Option<i64>,
    shown: Shown,
    claims: Claims,
}

/// What the `sessions` view and a session's event show.
#[derive(Clone, PartialEq)]
struct Shown {
    parent: Option<SessionId>,
    project: Option<String>,
    cwd: Option<String>,
    branch: Option<String>,
    title: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
struct Claims {
    place: Option<Claim>,
    branch: Option<Claim>,
    title: Option<Claim>,
}

/// Where a value was read, which decides whether another may replace it.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Claim {
    rank: u8,
    file: Digest,
    original: OriginalId,
    start: u64,
}

impl Claim {
    /// Takes the place of `held` if it is said earlier in the same file, or in a newer version of it.
    fn wins_as_first(self, held: &mut Option<Self>) -> bool {
        let earlier = |held: Self| self.file == held.file && (self.original, held.start) >= (held.original, self.start);
        self.replace(held, earlier)
    }

    fn wins_as_last(self, held: &mut Option<Self>) -> bool {
        self.replace(held, |held| (self.original, self.start) >= (held.original, held.start))
    }

    fn replace(self, held: &mut Option<Self>, wins_a_tie: impl Fn(Self) -> bool) -> bool {
        let wins = held.is_none_or(|held| self.rank > held.rank || self.rank == held.rank && wins_a_tie(held));
        if wins {
            *held = Some(self);
        }
        wins
    }
}

impl Description {
    pub fn of(db: &Connection, id: SessionId) -> rusqlite::Result<Self> {
        let sql = "SELECT claims, visible, host, event, revision, forked_from, forked_at, parent, project, cwd, git_branch, title FROM threads WHERE id = ?";
        db.one(sql, [id], |row| {
            let (claims, visible, host, event, revision, forked_from, forked_at, parent, project, cwd, branch, title) =
                row.try_into()?;
            let claims = Option::<String>::as_deref(&claims).map_or(Ok(Claims::default()), serde_json::from_str);
            Ok(Self {
                visible,
                host,
                announced: EventRef { event, revision },
                forked_from,
                forked_at,
                shown: Shown { parent, project, cwd, branch, title },
                claims: claims
                    .map_err(|error| rusqlite::Error::FromSqlConversionFailure(0, Type::Text, error.into()))?,
            })
        })
    }

    pub fn is_subagent(&self) -> bool {
        self.shown.parent.is_some()
    }

    fn set_lent_cwd(&mut self, cwd: &str, original: OriginalId) {
        if self.claims.place.is_none_or(|held| held.rank <= LENT) {
            self.claims.place = Some(Claim { rank: LENT, file: Digest::default(), original, start: 0 });
            self.shown.project = project_of(cwd).map(str::to_owned);
            self.shown.cwd = Some(cwd.to_owned());
        }
    }

    fn set_title(&mut self, claim: Claim, title: &str) {
        if let Some(title) = one_line(title, TITLE_CHARACTERS)
            && claim.wins_as_last(&mut self.claims.title)
        {
            self.shown.title = Some(title);
        }
    }
}

impl Section<'_, '_> {
    pub fn describe(&mut self, description: &mut Description, facts: Vec<(u64, Fact)>) -> rusqlite::Result<()> {
        let (file, original) = (Digest::of(self.origin.name), self.origin.original);
        // A document says everything at offset 0, where the order of its facts has to decide.
        let (mut placed, mut branched) = (0, false);
        for (start, fact) in facts {
            let claim = |rank| Claim { rank, file, original, start };
            let Description { shown, claims, .. } = description;
            let mut place = |rank, project: Option<&str>, cwd: Option<&str>| {
                if project.or(cwd).is_some_and(|text| !text.is_empty())
                    && rank > placed
                    && claim(rank).wins_as_first(&mut claims.place)
                {
                    (shown.project, shown.cwd, placed) = (project.map(str::to_owned), cwd.map(str::to_owned), rank);
                }
            };
            match fact {
                Fact::Project(project) => place(1, Some(&project), None),
                Fact::LikelyCwd(cwd) => place(2, project_of(&cwd), Some(&cwd)),
                Fact::Cwd(cwd) => place(LENT + 1, project_of(&cwd), Some(&cwd)),
                Fact::CwdOf(lender) => self.borrow_cwd(description, &lender.id)?,
                Fact::Branch(branch) => {
                    if !branch.is_empty() && !branched && claim(0).wins_as_first(&mut claims.branch) {
                        (shown.branch, branched) = (Some(branch), true);
                    }
                }
                Fact::Parent(parent) if parent.id != self.name => {
                    shown.parent = Some(thread_id(self.db, self.origin.agent, &parent)?)
                }
                Fact::Forked { from, at } => {
                    (description.forked_from, description.forked_at) = (from.map(|from| from.id), millis(at))
                }
                Fact::Title(rank, title) => description.set_title(claim(rank as u8), &title),
                Fact::TitleIfHeld(key, title) => {
                    if self
                        .db
                        .any("SELECT 1 FROM steps WHERE session = ? AND key = ?", params![self.id, self.key(key)])?
                    {
                        description.set_title(claim(TitleRank::Summary as u8), &title);
                    }
                }
                Fact::Parent(_) | Fact::ActiveAt(_) | Fact::Exists => {}
            }
        }
        if self.prompts_changed && description.claims.title.is_none() {
            description.shown.title = self.first_prompt()?;
        }
        Ok(())
    }

    fn borrow_cwd(&self, description: &mut Description, lender: &str) -> rusqlite::Result<()> {
        self.db.change("UPDATE threads SET cwd_from = ? WHERE id = ?", params![lender, self.id])?;
        let sql = "SELECT cwd FROM threads WHERE agent = ? AND name = ? AND cwd IS NOT NULL";
        if let Some(cwd) = self.db.first(sql, [self.origin.agent, lender], |row| row.get::<_, String>(0))? {
            description.set_lent_cwd(&cwd, self.origin.original);
        }
        Ok(())
    }

    fn lend_cwd(&mut self, cwd: &str) -> rusqlite::Result<()> {
        let sql = "SELECT id FROM threads WHERE cwd_from = ? AND +agent = ? AND id <> ?";
        let lender = params![self.name, self.origin.agent, self.id];
        for id in self.db.all(sql, lender, |row| row.get(0))? {
            let before = Description::of(self.db, id)?;
            let mut now = before.clone();
            now.set_lent_cwd(cwd, self.origin.original);
            self.update(id, now, &before)?;
        }
        Ok(())
    }

    fn first_prompt(&self) -> rusqlite::Result<Option<String>> {
        let sql = "SELECT text FROM steps WHERE session = ? AND role IN (?, ?) AND NOT declared_copy ORDER BY position LIMIT 1";
        let first =
            |roles: [&str; 2]| self.db.first(sql, params![self.id, roles[0], roles[1]], |row| row.get::<_, String>(0));
        let text = match first(["user", "task"])? {
            None => first(["command"; 2])?,
            prompt => prompt,
        };
        Ok(text.and_then(|text| one_line(&text, PROMPT_TITLE_CHARACTERS)))
    }

    pub fn save_description(&mut self, now: Description, before: &Description) -> rusqlite::Result<()> {
        if let Some(cwd) = now.shown.cwd.as_ref().filter(|_| now.shown.cwd != before.shown.cwd) {
            self.lend_cwd(cwd)?;
        }
        if (now.shown.parent, &now.forked_from, now.forked_at)
            != (before.shown.parent, &before.forked_from, before.forked_at)
        {
            self.family_changed();
        }
        self.update(self.id, now, before)
    }

    fn update(&mut self, id: SessionId, mut now: Description, before: &Description) -> rusqlite::Result<()> {
        if before.visible && now.shown != before.shown {
            now.announced = self.writer.announce(EventKind::Session, id, id.0, now.announced)?;
        }
        let Description {
            visible,
            host,
            announced: EventRef { event, revision },
            forked_from,
            forked_at,
            shown,
            claims,
        } = now;
        let Shown { parent, project, cwd, branch, title } = shown;
        self.db.change(
            "UPDATE threads SET visible = ?, host = ?, event = ?, revision = ?, forked_from = ?, forked_at = ?, parent = ?, project = ?, cwd = ?,
             git_branch = ?, title = ?, claims = ? WHERE id = ?",
            params![visible, host, event, revision, forked_from, forked_at, parent, project, cwd, branch, title, to_json(&claims)?, id],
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
