//! Lists what another archive holds that parsing cannot derive. All of it is untrusted.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::RangeInclusive;
use std::path::PathBuf;

use rusqlite::Row;

use super::OtherArchive;
use crate::model::{Fact, ScrubRule, Scrubber, SessionRef, TitleRank};
use crate::store::columns::path_in;
use crate::store::machines::LOCAL_MACHINE;
use crate::store::write::{PlaceRank, REPOSITORY_ON_DISK};
use crate::store::{OriginalId, Piece, Result, Session, SessionId};

/// The lengths that a spelling of a secret can have. A shorter rule would overwrite ordinary text.
const RULE_LENGTHS: RangeInclusive<usize> = 6..=1 << 18;

pub(crate) struct Catalog {
    pub scrubber: Scrubber,
    /// Sorted by file, and oldest version first.
    pub originals: Vec<Incoming>,
    pub(super) sessions: BTreeMap<SessionId, IncomingSession>,
    pub(super) machines: HashMap<i64, Machine>,
    /// The agent, name, public id and root of each forgotten session.
    pub(super) tombstones: Vec<(String, String, String, String)>,
}

/// An original of another archive.
pub(crate) struct Incoming {
    pub agent: String,
    pub name: String,
    pub relative: PathBuf,
    pub session: Option<SessionId>,
    /// Sorted by start. In a damaged archive they may leave gaps.
    pub pieces: Vec<Piece>,
    pub size: u64,
    pub lost_bytes: u64,
    pub paths: Vec<IncomingPath>,
    pub(super) precedence: (u16, i64, i64),
    /// The values of `head` and `tail`. Wrong ones only make the next sync hash the whole file.
    pub(super) edges: (i64, i64),
    pub(super) written_at: Option<i64>,
    pub(super) pinned: bool,
}

pub(crate) struct IncomingPath {
    pub path: PathBuf,
    pub part: String,
    pub compressed: bool,
    pub(super) machine: i64,
    pub(super) rank: u8,
    pub(super) companion: bool,
    pub(super) matched_bytes: u64,
    pub(super) grew_to: u64,
    pub(super) seen_at: i64,
}

pub(super) struct IncomingSession {
    pub agent: String,
    pub reference: SessionRef,
    pub public_id: String,
    pub visible: bool,
    pub host: Option<SessionId>,
    pub parent: Option<SessionId>,
    pub machine_name: Option<String>,
    pub first_read_at: Option<i64>,
    /// A title that came from a file which is not carried, such as an index, after a number that is greater for a newer one.
    pub title: Option<(u64, TitleRank, String)>,
    /// Its directory or project. That too may have come from an index, or from a session that is not carried.
    pub place: Option<(PlaceKind, String)>,
    /// Its repository, and whether that was found on disk. The folder may be gone, or on another machine.
    pub repository: Option<(String, bool)>,
}

type PlaceKind = fn(String) -> Fact;

pub(super) struct Machine {
    pub archive: String,
    pub name: Option<String>,
}

impl IncomingPath {
    /// Whether the path is on the machine that its archive was on.
    pub fn is_local(&self) -> bool {
        self.machine == LOCAL_MACHINE
    }
}

impl Incoming {
    /// The path to show for it.
    pub fn path(&self) -> PathBuf {
        match self.paths.first() {
            Some(IncomingPath { path, part, .. }) if !part.is_empty() => path.with_file_name(part),
            Some(first) => first.path.clone(),
            None => self.relative.clone(),
        }
    }
}

impl Catalog {
    pub fn session_id(&self, original: &Incoming) -> Option<String> {
        Some(self.sessions.get(&original.session?)?.public_id.clone())
    }

    /// Whether the archive was on the machine that has the archive with this id.
    pub fn is_from_machine(&self, archive: &str) -> bool {
        self.machines.get(&LOCAL_MACHINE).is_some_and(|machine| machine.archive == archive)
    }

    /// The name of the machine that the archive was on.
    pub fn machine_name(&self) -> Option<&str> {
        self.machines.get(&LOCAL_MACHINE)?.name.as_deref()
    }

    /// Attributes the archive's own paths, and the sessions that were first read there, to another machine.
    pub fn set_machine(&mut self, archive: Option<String>, name: &str) {
        let before = self.machine_name().map(str::to_owned);
        for session in self.sessions.values_mut().filter(|session| session.machine_name == before) {
            session.machine_name = Some(name.to_owned());
        }
        if let Some(machine) = self.machines.get_mut(&LOCAL_MACHINE) {
            machine.name = Some(name.to_owned());
            machine.archive = archive.unwrap_or_else(|| machine.archive.clone());
        }
    }
}

impl OtherArchive {
    pub fn catalog(&self) -> Result<Catalog> {
        let sql =
            "SELECT id, agent, name, relative, session, size, lost_bytes, rank, version_at, version_hash, head, tail,
                   written_at, pinned FROM originals WHERE kept";
        let mut originals: HashMap<OriginalId, Incoming> = self.rows(sql, |row| {
            let incoming = Incoming {
                agent: row.get(1)?,
                name: row.get(2)?,
                relative: path_in(row, 3)?,
                session: row.get(4)?,
                size: row.get(5)?,
                lost_bytes: row.get(6)?,
                // Later versions add to the time, so it must leave room.
                precedence: (row.get(7)?, row.get::<_, i64>(8)?.min(i64::MAX / 2), row.get(9)?),
                edges: (row.get(10)?, row.get(11)?),
                written_at: row.get(12)?,
                pinned: row.get(13)?,
                pieces: Vec::new(),
                paths: Vec::new(),
            };
            Ok((row.get(0)?, incoming))
        })?;
        self.rows::<_, ()>("SELECT start, size, hash, chunk, original FROM pieces ORDER BY original, start", |row| {
            let piece = Piece::from_row(row)?;
            originals.entry(row.get(4)?).and_modify(|original| original.pieces.push(piece));
            Ok(())
        })?;
        let sql = format!(
            "SELECT path, part, compressed, machine, rank, companion, matched_bytes, grew_to, seen_at, original
                   FROM file_states WHERE original NOTNULL ORDER BY machine <> {LOCAL_MACHINE}, grew_to DESC, id"
        );
        self.rows::<_, ()>(&sql, |row| {
            let path = IncomingPath {
                path: path_in(row, 0)?,
                part: row.get(1)?,
                compressed: row.get(2)?,
                machine: row.get(3)?,
                rank: row.get(4)?,
                companion: row.get(5)?,
                matched_bytes: row.get(6)?,
                grew_to: row.get(7)?,
                seen_at: row.get(8)?,
            };
            originals.entry(row.get(9)?).and_modify(|original| original.paths.push(path));
            Ok(())
        })?;
        let mut originals: Vec<_> = originals.into_values().collect();
        originals.sort_by(|a, b| (&a.agent, &a.name, a.precedence.1).cmp(&(&b.agent, &b.name, b.precedence.1)));
        let sql = "SELECT agent, name, public_id, root FROM tombstones WHERE reason = 'forgotten'";
        let rules = self.rows("SELECT salt, length, filter, hash FROM scrub_rules ORDER BY id", |row| {
            let (salt, length, filter, hash) = row.try_into()?;
            match RULE_LENGTHS.contains(&length) {
                true => Ok(ScrubRule { salt, length, filter, hash }),
                false => Err(rusqlite::Error::IntegralValueOutOfRange(1, length as i64)),
            }
        })?;
        Ok(Catalog {
            scrubber: Scrubber::new(rules),
            originals,
            sessions: self.sessions()?,
            machines: self.rows("SELECT id, archive, name FROM machines", |row| {
                Ok((row.get(0)?, Machine { archive: row.get(1)?, name: row.get(2)? }))
            })?,
            tombstones: self.rows(sql, |row| row.try_into())?,
        })
    }

    /// The catalog of only these sessions and their subagents. A session inside another's file is left out unless
    /// that one is chosen, since its bytes cannot be separated.
    pub fn catalog_of(&self, chosen: &[Session]) -> Result<Catalog> {
        let ids: Vec<_> = chosen.iter().map(|session| session.id.clone()).collect();
        let trees = self.store.with_subagents(&ids)?;
        let ids: HashSet<_> = trees.iter().map(|member| &member.session_id).collect();
        let mut catalog = self.catalog()?;
        catalog.sessions.retain(|_, session| ids.contains(&session.public_id));
        let rows: HashSet<_> = catalog.sessions.keys().copied().collect();
        catalog.sessions.retain(|_, session| session.host.is_none_or(|host| rows.contains(&host)));
        catalog.originals.retain(|original| original.session.is_some_and(|row| catalog.sessions.contains_key(&row)));
        Ok(catalog)
    }

    fn sessions(&self) -> Result<BTreeMap<SessionId, IncomingSession>> {
        // Among titles from other archives, the one from the most recently written index wins.
        let sql = "WITH s AS (SELECT *, iif(json_valid(claims), claims, NULL) AS sources FROM session_rows)
                   SELECT s.id, s.agent, s.name, s.native_id, s.public_id, s.visible, s.host, s.machine_name, s.first_read_at,
                       s.title, iif(t.kept, NULL, sources ->> '$.title.rank'),
                       max(0, coalesce(t.written_at, sources ->> '$.title.start', 0)),
                       s.cwd, coalesce(s.folder_name, s.project), sources ->> '$.place.rank', coalesce(p.kept, 0), s.parent,
                       s.repository, s.repository_rank
                   FROM s LEFT JOIN originals t ON t.id = sources ->> '$.title.original'
                   LEFT JOIN originals p ON p.id = sources ->> '$.place.original'";
        self.rows(sql, |row| {
            let title = match (row.get(9)?, row.get::<_, Option<u8>>(10)?.and_then(TitleRank::from_repr)) {
                (Some(title), Some(rank)) => Some((row.get(11)?, rank, title)),
                _ => None,
            };
            let place_rank = row.get::<_, Option<u8>>(14)?.and_then(PlaceRank::from_repr);
            let place: Option<(PlaceKind, _)> = match (row.get(12)?, row.get(13)?, place_rank, row.get(15)?) {
                (Some(cwd), _, Some(PlaceRank::Cwd), false) => Some((Fact::Cwd, cwd)),
                (Some(cwd), _, Some(PlaceRank::Chosen), _) => Some((Fact::ChosenCwd, cwd)),
                (Some(cwd), ..) => Some((Fact::LikelyCwd, cwd)),
                (None, Some(project), Some(PlaceRank::Chosen), _) => Some((Fact::ChosenProject, project)),
                (None, Some(project), Some(PlaceRank::Project), _) => Some((Fact::Project, project)),
                _ => None,
            };
            let session = IncomingSession {
                agent: row.get(1)?,
                reference: SessionRef { id: row.get(2)?, native_id: row.get(3)? },
                public_id: row.get(4)?,
                visible: row.get(5)?,
                host: row.get(6)?,
                parent: row.get(16)?,
                machine_name: row.get(7)?,
                first_read_at: row.get(8)?,
                title,
                place,
                repository: row.get::<_, Option<String>>(17)?.zip(Some(row.get::<_, u8>(18)? == REPOSITORY_ON_DISK)),
            };
            Ok((row.get(0)?, session))
        })
    }

    /// A row with an impossible value is an error, except in a damaged archive, where it is skipped.
    fn rows<T, C: FromIterator<T>>(&self, sql: &str, read: impl FnMut(&Row) -> rusqlite::Result<T>) -> Result<C> {
        let is_strict = self.salvaged_chunks.is_none();
        self.store.run(|db| db.prepare(sql)?.query_map([], read)?.filter(|row| is_strict || row.is_ok()).collect())
    }
}
