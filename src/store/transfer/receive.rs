//! Writes what another archive holds into this one. Each write may be repeated, and changes nothing then.

use std::collections::{HashMap, HashSet};

use rusqlite::{Connection, params};

use super::catalog::{IncomingPath, IncomingSession};
use super::{Catalog, Incoming, Trust};
use crate::model::{Fact, ProjectSet, Repeats, Scrubber};
use crate::store::columns::bytes;
use crate::store::machines::LOCAL_MACHINE;
use crate::store::write::find_or_create_session;
use crate::store::{Cached, Origin, OriginalId, Pass, Result, Rows, SessionId, Writer, Yielded};

/// The deepest nesting of subagents that is followed. The limit stops a cycle.
const MAX_DEPTH: usize = 64;

impl Writer<'_> {
    /// Call before writing rows of `original`, so that the journal shows whether they are imported.
    pub fn note_origin(&mut self, original: OriginalId) -> Result<()> {
        let sql = "SELECT 1 FROM originals WHERE id = ? AND pending_import NOTNULL";
        self.is_importing = self.store.run(|db| db.any(sql, [original]))?;
        Ok(())
    }

    /// Adds the catalog's sessions as placeholders. Returns this archive's id for each, or `None` if it is forgotten
    /// or excluded here.
    pub fn receive_sessions(
        &mut self,
        catalog: &Catalog,
        trust: Trust,
        excluded: &ProjectSet,
    ) -> Result<HashMap<SessionId, Option<SessionId>>> {
        let scrubber = self.store.scrubber()?;
        let mut receive = |session: &IncomingSession| {
            let parent = session.parent.and_then(|parent| catalog.sessions.get(&parent));
            let mut facts = session.facts(&scrubber);
            facts.extend(parent.map(|parent| (0, Fact::Parent(parent.reference.clone()))));
            if !self.admits(&session.agent, &session.rows(facts), excluded)? {
                return Ok(None);
            }
            let id = self.with(|_, db| session.find_or_create(db, trust))?;
            self.write_facts(&session.agent, session.rows(session.facts(&scrubber))).map(|()| Some(id))
        };
        // A subagent is refused with its parent, so the parent goes first.
        let ancestors = |row: SessionId| std::iter::successors(Some(row), |row| catalog.sessions.get(row)?.parent);
        let mut sessions: Vec<_> = catalog.sessions.iter().collect();
        sessions.sort_by_cached_key(|(row, _)| ancestors(**row).take(MAX_DEPTH).count());
        sessions.into_iter().map(|(&theirs, session)| Ok((theirs, receive(session)?))).collect()
    }

    /// Lists the session of an original that may yield no row, so that it can still be restored.
    pub fn keep_listed(&mut self, catalog: &Catalog, original: &Incoming) -> Result<()> {
        match original.session.and_then(|row| catalog.sessions.get(&row)).filter(|session| session.visible) {
            Some(session) => self.write_facts(&session.agent, session.rows(vec![(0, Fact::Exists)])),
            None => Ok(()),
        }
    }

    /// The facts come from no original, so any file that this archive reads overrides those of the same rank.
    fn write_facts(&mut self, agent: &str, rows: Rows) -> Result<()> {
        self.is_importing = true;
        let origin = Origin {
            agent,
            name: "",
            original: OriginalId::default(),
            repeats: Repeats::Replace,
            kept: false,
            whole: false,
            is_full: false,
            is_fallback: false,
            pass: Pass::Append,
            is_last: false,
            written_at: None,
            modified_at: None,
            is_growth: false,
        };
        self.write_rows(origin, rows, &mut Yielded::default())
    }

    /// Adds an original without its pieces. The next sync parses it.
    pub fn receive_original(&mut self, new: &Incoming, session: Option<SessionId>, parser: u32) -> Result<OriginalId> {
        let Incoming { agent, name, relative, size, lost_bytes, written_at, edges: (head, tail), .. } = new;
        let (rank, at, hash) = new.precedence();
        self.change(
            "INSERT INTO originals (agent, name, relative, session, size, lost_bytes, written_at, head, tail, rank, version_at,
                 version_hash, newest_parser, pending_import, parser, kept)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?13, ?13, 0, 1)",
            params![agent, name, bytes(relative), session, size, lost_bytes, written_at, head, tail, rank, at, hash, parser],
        )?;
        Ok(OriginalId(self.store.db.last_insert_rowid()))
    }

    /// Makes a log as long as `longer`, whose remaining pieces the caller adds. The next sync parses those.
    pub fn receive_longer(&mut self, id: OriginalId, longer: &Incoming, small_pieces: usize) -> Result<()> {
        let Incoming { size, lost_bytes, written_at, edges: (head, tail), .. } = longer;
        self.change(
            "UPDATE originals SET size = ?, lost_bytes = ?, written_at = ?, head = ?, tail = ?, loose = loose + ?, broken = 0,
                 pending_import = coalesce(pending_import, parser), parser = 0, version = version + 1 WHERE id = ?",
            params![size, lost_bytes, written_at, head, tail, small_pieces, id],
        )?;
        self.set_precedence(id, longer, "<>")
    }

    /// An original that both archives have takes the higher precedence, so that the order of imports does not matter.
    pub fn receive_equal(&mut self, id: OriginalId, equal: &Incoming) -> Result<()> {
        self.set_precedence(id, equal, "<")
    }

    fn set_precedence(&mut self, id: OriginalId, from: &Incoming, if_ours_is: &str) -> Result<()> {
        let (rank, at, hash) = from.precedence();
        let sql = format!(
            "UPDATE originals SET (rank, version_at, version_hash) = (?1, ?2, ?3), version = version + 1
             WHERE id = ?4 AND (rank, version_at, version_hash) {if_ours_is} (?1, ?2, ?3)"
        );
        if self.store.run(|db| db.change(&sql, params![rank, at, hash, id]))? == 0 {
            return Ok(());
        }
        // Another version of the file may now win or lose a record.
        self.change(
            "UPDATE originals SET parser = 0, pending_import = 0, version = version + 1 WHERE agent = ?1 AND name = ?2 AND kept
             AND EXISTS (SELECT 1 FROM originals WHERE agent = ?1 AND name = ?2 AND id <> ?3)",
            params![from.agent, from.name, id],
        )
    }

    pub fn receive_pin(&mut self, id: OriginalId, incoming: &Incoming) -> Result<()> {
        self.change("UPDATE originals SET pinned = 1 WHERE id = ? AND ? AND NOT pinned", params![id, incoming.pinned])
    }

    /// Points the paths of `incoming` at `id`, except those that are known to have held a later version.
    pub fn receive_paths(
        &mut self,
        id: OriginalId,
        incoming: &Incoming,
        catalog: &Catalog,
        trust: Trust,
    ) -> Result<()> {
        self.is_importing = true;
        let mut has_changed = false;
        for path in &incoming.paths {
            has_changed |= self.with(|_, db| receive_path(db, id, incoming, path, catalog, trust))?;
        }
        if has_changed { self.paths_changed(id) } else { Ok(()) }
    }

    /// Adds the tombstones of sessions that this archive does not hold. Returns the ids of those that it holds, which
    /// stay: this may be their only copy.
    pub fn receive_tombstones(&mut self, catalog: &Catalog) -> Result<Vec<String>> {
        self.with(|_, db| {
            let mut held = HashSet::new();
            let sql = "SELECT public_id FROM session_rows s WHERE agent = ? AND name = ?
                       AND (visible OR EXISTS (SELECT 1 FROM originals WHERE session = s.id))";
            for (agent, name, public_id, root) in &catalog.tombstones {
                match db.first(sql, [agent, name], |row| row.get::<_, String>(0))? {
                    Some(id) => drop(held.insert(id)),
                    None => {
                        let sql = "INSERT INTO tombstones VALUES (?, ?, ?, 'forgotten', ?)
                                   ON CONFLICT DO UPDATE SET reason = 'forgotten' WHERE reason <> 'forgotten'";
                        db.change(sql, [agent, name, public_id, root])?;
                    }
                }
            }
            let mut held = Vec::from_iter(held);
            held.sort();
            Ok(held)
        })
    }

    /// Makes this archive stand for the same machine as the catalog's.
    pub fn adopt_machine(&mut self, catalog: &Catalog) -> Result<()> {
        catalog.machines.get(&LOCAL_MACHINE).map_or(Ok(()), |machine| self.set_local_machine(&machine.archive))
    }
}

impl Rows {
    /// Keeps only what a transfer carries: the session and the facts about it.
    pub fn drop_records(&mut self) {
        self.facts.extend(self.has_records().then_some((0, Fact::Exists)));
        self.items.clear();
    }
}

impl Incoming {
    /// A version with parts missing ranks as a secondary copy, so that it never overrides a whole one.
    fn precedence(&self) -> (u16, i64, i64) {
        let (rank, at, hash) = self.precedence;
        (if self.lost_bytes > 0 { rank & !1 } else { rank }, at, hash)
    }
}

impl IncomingSession {
    fn facts(&self, scrubber: &Scrubber) -> Vec<(u64, Fact)> {
        let title = self
            .title
            .clone()
            .map(|(order, rank, title)| (order, Fact::Title(rank, scrubber.text(&title).unwrap_or(title))));
        let place = self.place.clone().map(|(fact, text)| (0, fact(text)));
        title.into_iter().chain(place).collect()
    }

    fn rows(&self, facts: Vec<(u64, Fact)>) -> Rows {
        let mut rows = Rows::new(self.reference.clone(), Vec::new(), Repeats::Replace);
        rows.facts = facts;
        match self.repository.clone() {
            Some((folder, true)) => rows.look_up_repositories(|_| Some(folder.clone())),
            Some((folder, false)) => rows.facts.push((0, Fact::Repository { root: Some(folder), remote: None })),
            None => {}
        }
        rows
    }

    fn find_or_create(&self, db: &Connection, trust: Trust) -> rusqlite::Result<SessionId> {
        let is_new =
            !db.any("SELECT 1 FROM session_rows WHERE agent = ? AND name = ?", [&self.agent, &self.reference.id])?;
        let id = find_or_create_session(db, &self.agent, &self.reference)?;
        // Format 1 names no machine. In one's own archive that means this one.
        db.change(
            "UPDATE session_rows SET machine_name = coalesce(?1, iif(?4, machine_name, NULL)), first_read_at = ?2 WHERE id = ?3
             AND (?5 OR (?1 ISNULL, coalesce(?2, 0), ?1) < (machine_name ISNULL, coalesce(first_read_at, 0), machine_name))",
            params![self.machine_name, self.first_read_at, id, trust == Trust::Own, is_new],
        )?;
        Ok(id)
    }
}

/// Returns whether the path was saved.
fn receive_path(
    db: &Connection,
    id: OriginalId,
    incoming: &Incoming,
    path: &IncomingPath,
    catalog: &Catalog,
    trust: Trust,
) -> rusqlite::Result<bool> {
    let IncomingPath { part, rank, companion, compressed, seen_at, .. } = path;
    let (agent, at) = (&incoming.agent, bytes(&path.path));
    let (matched_bytes, grew_to) = (path.matched_bytes.min(incoming.size), path.grew_to.min(incoming.size));
    let is_known = |machine: i64| {
        let sql = "SELECT 1 FROM file_states f JOIN originals o ON o.id = f.original JOIN originals new ON new.id = ?
                   WHERE f.agent = ? AND f.path = ? AND f.part = ? AND f.machine = ?
                   AND (o.version_at, o.version_hash, f.matched_bytes) >= (new.version_at, new.version_hash, ?)";
        db.any(sql, params![id, agent, at, part, machine, matched_bytes])
    };
    let (mut archive, name) = match catalog.machines.get(&path.machine) {
        Some(machine) => (machine.archive.clone(), machine.name.as_ref()),
        None => (format!("unknown {}", path.machine), None),
    };
    let is_this_machine =
        db.any("SELECT 1 FROM machines WHERE id = ? AND archive = ?", params![LOCAL_MACHINE, archive])?;
    let machine = if trust == Trust::Own && path.is_local() {
        LOCAL_MACHINE
    } else if is_this_machine && is_known(LOCAL_MACHINE)? {
        return Ok(false);
    } else {
        if is_this_machine {
            archive.push_str(" (imported)");
        }
        db.change("INSERT OR IGNORE INTO machines (archive, name) VALUES (?, ?)", params![archive, name])?;
        db.one("SELECT id FROM machines WHERE archive = ?", [archive], |row| row.get(0))?
    };
    if is_known(machine)? {
        return Ok(false);
    }
    db.change(
        "INSERT OR REPLACE INTO file_states
             (agent, path, part, machine, original, rank, companion, compressed, matched_bytes, grew_to, seen_at, on_disk, refused)
         VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 0, 0)",
        params![agent, at, part, machine, id, rank, companion, compressed, matched_bytes, grew_to, seen_at],
    )?;
    Ok(true)
}
