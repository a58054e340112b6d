//! Reading edits, and the calls that may have made commits.

use jiff::Timestamp;
use rusqlite::{Row, params};

use super::{Body, Step, ToolCall};
use crate::model::{Operation, resolve};
use crate::store::columns::time_in;
use crate::store::write::REPOSITORY_ON_DISK;
use crate::store::{Cached, Result, SessionId, StepId, Store};

/// A file that a successful call changed: a row of the `edits` view.
#[derive(Clone, Debug)]
pub(crate) struct FileEdit {
    pub session: SessionId,
    pub step: StepId,
    /// Its place among the call's edits.
    pub number: usize,
    pub position: u64,
    pub turn: Option<u64>,
    pub at: Option<Timestamp>,
    /// Absolute, unless the session's directory is unknown.
    pub path: String,
    pub moved_from: Option<String>,
    pub operation: Operation,
    pub added: Option<u64>,
    pub removed: Option<u64>,
    /// The call's result says that it created the file.
    pub is_new_file: bool,
    /// The call's result has a diff, or the file's earlier content.
    pub has_result_text: bool,
}

impl FileEdit {
    const SELECT: &str =
        "SELECT cwd, session, step, number, position, turn, at, path, moved_from, operation, added, removed,
                          has_result_text, is_new_file FROM successful_edits";

    fn from_row(row: &Row) -> rusqlite::Result<Self> {
        let cwd = row.get_ref(0)?.as_str_or_null()?.unwrap_or_default();
        Ok(Self {
            session: row.get(1)?,
            step: row.get(2)?,
            number: row.get(3)?,
            position: row.get(4)?,
            turn: row.get(5)?,
            at: time_in(row, 6)?,
            path: resolve(cwd, row.get_ref(7)?.as_str()?),
            moved_from: row.get_ref(8)?.as_str_or_null()?.map(|path| resolve(cwd, path)),
            operation: row.get(9)?,
            added: row.get(10)?,
            removed: row.get(11)?,
            has_result_text: row.get(12)?,
            is_new_file: row.get(13)?,
        })
    }
}

/// Whether a fork's copies of its source's steps count.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum History {
    Own,
    WithInherited,
}

/// A tool call in its place.
pub(crate) struct PlacedCall {
    pub session: SessionId,
    pub position: u64,
    pub turn: Option<u64>,
    pub at: Option<Timestamp>,
    pub call: ToolCall,
}

/// Where and when a session began.
#[derive(Default)]
pub(crate) struct Workplace {
    pub cwd: Option<String>,
    pub project: Option<String>,
    /// Its repository was seen on disk, as opposed to guessed from its path.
    pub is_repository_on_disk: bool,
    pub started_at: Option<Timestamp>,
}

impl Store {
    /// The edits whose path, or whose path before a move, passes a test. They include the ones that were undone in the
    /// conversation, since that need not undo them on disk.
    pub fn edits_where(&self, mut is_wanted: impl FnMut(&str) -> bool) -> Result<Vec<FileEdit>> {
        let paths = "SELECT step, number, iif(path GLOB '/*' AND moved_from IS NULL, NULL, (SELECT cwd FROM session_rows WHERE id = session)),
                     path, moved_from FROM edit_rows";
        let one = format!("{} WHERE step = ? AND number = ? AND NOT inherited AND withdrawn < 2", FileEdit::SELECT);
        self.run(|db| {
            let (mut statement, mut edits) = (db.prepare_cached(paths)?, Vec::new());
            let mut rows = statement.query([])?;
            while let Some(row) = rows.next()? {
                let cwd = row.get_ref(2)?.as_str_or_null()?;
                let mut test = |path| match cwd {
                    Some(cwd) => is_wanted(&resolve(cwd, path)),
                    None => is_wanted(path),
                };
                if test(row.get_ref(3)?.as_str()?) || row.get_ref(4)?.as_str_or_null()?.is_some_and(test) {
                    edits.extend(db.first(&one, [row.get::<_, i64>(0)?, row.get(1)?], FileEdit::from_row)?);
                }
            }
            Ok(edits)
        })
    }

    pub fn workplace(&self, session: SessionId) -> Result<Workplace> {
        let sql = "SELECT cwd, project, repository_rank = ?, started_at FROM session_rows WHERE id = ?";
        let read = |row: &Row| {
            Ok(Workplace {
                cwd: row.get(0)?,
                project: row.get(1)?,
                is_repository_on_disk: row.get(2)?,
                started_at: time_in(row, 3)?,
            })
        };
        Ok(self.run(|db| db.first(sql, params![REPOSITORY_ON_DISK, session], read))?.unwrap_or_default())
    }

    pub fn call(&self, step: StepId) -> Result<Option<ToolCall>> {
        Ok(self.calls_where("m.id = ?", [step])?.pop().map(|placed| placed.call))
    }

    /// The text that opens a turn.
    pub fn prompt_of(&self, session: SessionId, turn: u64) -> Result<Option<String>> {
        let sql = "SELECT m.text FROM turns t JOIN steps m ON m.id = t.id WHERE t.session = ? AND t.number = ?";
        self.run(|db| db.first(sql, params![session, turn], |row| row.get(0)))
    }

    /// The model's last replies in an edit's turn: before the edit, and after it.
    pub fn replies_around(&self, edit: &FileEdit) -> Result<(Option<String>, Option<String>)> {
        let sql = "SELECT text FROM steps WHERE session = ?1 AND turn IS ?2 AND position BETWEEN ?3 AND ?4 AND role = 'assistant'
                   ORDER BY position DESC LIMIT 1";
        let last = |from: u64, to: u64| {
            self.run(|db| db.first(sql, params![edit.session, edit.turn, from, to], |row| row.get(0)))
        };
        Ok((last(0, edit.position)?, last(edit.position, i64::MAX.cast_unsigned())?))
    }

    /// Every session's own shell calls that may have made a commit.
    pub fn commit_calls(&self) -> Result<Vec<PlacedCall>> {
        let condition = "m.id IN (SELECT rowid FROM words WHERE words MATCH 'git AND (commit OR revert OR cherry)')
                         AND m.kind = 'shell' AND NOT m.inherited";
        self.calls_where(condition, [])
    }

    /// A session's edits, in order.
    pub fn edits_of(&self, session: SessionId, history: History) -> Result<Vec<FileEdit>> {
        let sql = format!(
            "{} WHERE session = ? AND (? OR NOT inherited) AND NOT withdrawn ORDER BY position, number",
            FileEdit::SELECT
        );
        self.run(|db| db.all(&sql, params![session, history == History::WithInherited], FileEdit::from_row))
    }

    /// A session's successful or failed shell calls that mention a commit or a pull request, in order.
    pub fn git_calls_of(&self, session: SessionId, history: History) -> Result<Vec<PlacedCall>> {
        let condition = "m.session = ? AND (? OR NOT m.inherited) AND NOT m.withdrawn
                         AND (m.kind = 'shell' AND (m.target GLOB '*git *' OR m.target GLOB '*gh pr *' OR m.target GLOB '*glab mr *')
                         OR m.name GLOB '*create_pull_request') ORDER BY m.position";
        self.calls_where(condition, params![session, history == History::WithInherited])
    }

    fn calls_where(&self, condition: &str, values: impl rusqlite::Params) -> Result<Vec<PlacedCall>> {
        let sql = format!("SELECT {}, m.session FROM steps m WHERE m.position > 0 AND {condition}", Step::COLUMNS);
        let calls = self.run(|db| {
            db.all(&sql, values, |row| {
                let (Step { position, turn, at, body, .. }, session) = (Step::from_row(row)?, row.get("session")?);
                Ok(match body {
                    Body::ToolCall(call) => Some(PlacedCall { session, position, turn, at, call }),
                    Body::Message(_) => None,
                })
            })
        })?;
        Ok(calls.into_iter().flatten().collect())
    }
}
