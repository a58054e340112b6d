//! A long session in a table of messages is followed by reading only its end.

use std::fs;

use rusqlite::Connection;

use crate::fixtures;
use crate::support::{Home, Views};

/// Each agent, its database, and SQL that adds a prompt, a call and its result for each `n` and `text` in `new`.
const DATABASES: [(&str, &str, &str); 3] = [
    (
        "goose",
        ".local/share/goose/sessions/sessions.db",
        r#"INSERT INTO messages SELECT NULL, 'n' || n || step, '20260302_1', role, format(content, n, text), 1772450000 + n, NULL
           FROM new, (SELECT 1 AS step, 'user' AS role, '[{"type":"text","text":"Q%d"}]' AS content
               UNION SELECT 2, 'assistant', '[{"type":"toolRequest","id":"n%d","toolCall":{"value":{"name":"shell"}}}]'
               UNION SELECT 3, 'user', '[{"type":"toolResponse","id":"n%d","toolResult":{"value":[{"text":"%s"}]}}]')
           ORDER BY n, step"#,
    ),
    (
        "crush",
        "code/forge/.crush/crush.db",
        r#"INSERT INTO messages SELECT 'n' || n || role, 'anvil', role, format(content, n, text), '', 1772450000 + n, 0, NULL
           FROM new, (SELECT 1 AS step, 'user' AS role, '[{"type":"text","data":{"text":"Q%d"}}]' AS content
               UNION SELECT 2, 'assistant', '[{"type":"tool_call","data":{"id":"n%d","name":"bash"}}]'
               UNION SELECT 3, 'tool', '[{"type":"tool_result","data":{"tool_call_id":"n%d","content":"%s"}}]')
           ORDER BY n, step"#,
    ),
    (
        "openclaw",
        ".openclaw/agents/main/agent/openclaw-agent.sqlite",
        r#"INSERT INTO transcript_events SELECT 'hive', 100 + 3 * n + step, 0,
               format('{"type":"message","timestamp":%d,"message":%s}', 1772450000 + n, format(content, n, text)), NULL
           FROM new, (SELECT 1 AS step, '{"role":"user","content":"Q%d"}' AS content
               UNION SELECT 2, '{"role":"assistant","content":[{"type":"toolCall","id":"n%d","name":"exec"}]}'
               UNION SELECT 3, '{"role":"toolResult","toolCallId":"n%d","content":"%s"}')
           ORDER BY n, step"#,
    ),
];

fn add_turns(home: &Home, (_, path, insert): (&str, &str, &str), first: u32, last: u32) {
    let sql = format!(
        "CREATE TEMP TABLE new AS WITH n (n) AS (SELECT {first} UNION ALL SELECT n + 1 FROM n WHERE n < {last})
         SELECT n, hex(randomblob(5000)) AS text FROM n; {insert}"
    );
    Connection::open(home.join(path)).unwrap().execute_batch(&sql).unwrap();
}

#[test]
fn a_new_turn_reads_little_and_gives_the_rows_of_a_whole_export() {
    for database in DATABASES {
        let home = fixtures::installed(database.0);
        add_turns(&home, database, 1, 60);
        assert!(home.sync()["bytes_read"].as_u64() > Some(600_000), "{}", database.0);
        add_turns(&home, database, 61, 61);
        assert!(home.sync()["bytes_read"].as_u64() < Some(150_000), "{}", database.0);
        assert_eq!(home.value("SELECT count(*) FROM tool_calls WHERE call_id GLOB 'n*' AND status = 'ok'"), "61");

        let followed = home.contents();
        fs::remove_dir_all(home.database().parent().unwrap()).unwrap();
        home.sync();
        assert!(home.contents() == followed, "{}", database.0);
    }
}
