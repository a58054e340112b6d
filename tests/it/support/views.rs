//! Queries on the public views, which the archive and a PostgreSQL server both have.

use super::wait_until;

const PROMPTS: &str = "SELECT text FROM messages WHERE role = 'user' ORDER BY session_id, position";

pub trait Views {
    type Error: std::fmt::Debug;

    /// Each row as its values joined by `|`, with `NULL` for a null.
    fn try_rows(&self, sql: &str) -> Result<Vec<String>, Self::Error>;

    #[track_caller]
    fn rows(&self, sql: &str) -> Vec<String> {
        self.try_rows(sql).unwrap()
    }

    #[track_caller]
    fn value(&self, sql: &str) -> String {
        let [row] = self.rows(sql).try_into().unwrap();
        row
    }

    /// The user's prompts, ordered by session and position.
    #[track_caller]
    fn prompts(&self) -> Vec<String> {
        self.rows(PROMPTS)
    }

    #[track_caller]
    fn wait_for_prompts(&self, expected: &[&str]) {
        self.wait_for_rows(PROMPTS, expected);
    }

    #[track_caller]
    fn wait_for_rows(&self, sql: &str, expected: &[&str]) {
        wait_until(&format!("`{sql}` gives {expected:?}"), || self.try_rows(sql).is_ok_and(|rows| rows == expected));
    }
}
