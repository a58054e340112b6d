//! Helpers that read a session's rows, in the columns that the agents' tests compare.

use crate::support::{Home, Views};

fn of(home: &Home, session: &str, columns: &str, view: &str, order: &str) -> Vec<String> {
    home.rows(&format!("SELECT {columns} FROM {view} WHERE session_id = '{session}' ORDER BY {order}"))
}

pub fn described(home: &Home, session: &str) -> String {
    let columns = "parent_id, project, cwd, git_branch, title";
    home.rows(&format!("SELECT {columns} FROM sessions WHERE id = '{session}'")).concat()
}

pub fn messages(home: &Home, session: &str) -> Vec<String> {
    of(home, session, "role, text", "messages", "position")
}

pub fn withdrawn(home: &Home, session: &str) -> Vec<String> {
    of(home, session, "text", "(SELECT * FROM all_messages WHERE withdrawn)", "position")
}

pub fn calls(home: &Home, session: &str) -> Vec<String> {
    of(home, session, "name, kind, target, status, exit_code", "tool_calls", "position")
}

pub fn results(home: &Home, session: &str) -> Vec<String> {
    of(home, session, "result", "tool_calls", "position")
}

pub fn usage(home: &Home, session: &str) -> Vec<String> {
    let columns = "model, input_tokens, output_tokens, cache_read_tokens, cache_write_tokens";
    of(home, session, columns, "usage", "at, model")
}
