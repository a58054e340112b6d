//! The public `Archive` API, used from outside the crate.

use std::time::{Duration, SystemTime};

use wakelog::{Archive, Filter, Roots};

use crate::support::{Claude, Codex, Home, append, write};

#[test]
fn an_archive_is_synced_filtered_and_read() {
    let (home, mut codex) = (Home::new(), Codex::new(1));
    write(&codex.path(&home), codex.header() + &codex.turn("by codex"));
    let path = Claude { now: "2026-04-01T00:00:00Z".parse().unwrap(), ..Claude::new("s1") }.say(&home, "by claude");
    append(&path, "not JSON\n");
    let (archive, roots) = (Archive::open(home.database()).unwrap(), Roots::in_home(home.path()));
    let synced = archive.sync(&roots).unwrap();
    assert_eq!((synced.records, synced.damaged_lines, synced.failed_files), (8, 1, 0));
    assert_eq!(archive.sync(&roots).unwrap().records, 0);

    let agents = |filter: Filter| Vec::from_iter(archive.sessions(&filter).unwrap().into_iter().map(|it| it.agent));
    let began = archive.session("s1").unwrap().started_at().unwrap();
    assert_eq!(agents(Filter::default().agent("codex").agent("claude")), ["claude", "codex"]);
    assert_eq!(agents(Filter::default().since(began)), ["claude"]);
    assert_eq!(agents(Filter::default().until(began)), ["codex"]);
    assert_eq!(agents(Filter::default().project("api")), ["codex"]);
    assert_eq!(agents(Filter::default().until(SystemTime::now() + Duration::from_secs(1 << 40)).limit(1)), ["claude"]);

    assert_eq!(archive.steps("s1").unwrap().next().unwrap().unwrap().at(), Some(began));
    assert!(archive.steps("absent").is_err());
}
