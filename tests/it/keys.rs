//! Keys become event ids and decide what is a duplicate, so no new version may change them.

use crate::fixtures;
use crate::support::Views;

/// If this fails, every archive would store those records a second time. Add lines to the golden
/// file only for records that are new.
#[test]
fn keys_stay_as_they_were_released() {
    for agent in fixtures::agents() {
        let keys = fixtures::synced(&agent).rows(
            "SELECT DISTINCT agent, printf('%016x', key), what FROM session_rows JOIN (
                 SELECT session, key, coalesce(role, name) AS what FROM steps WHERE position > 0
                 UNION ALL SELECT session, key, 'usage' FROM responses
             ) ON session = id ORDER BY 3, 2",
        );
        let prefix = format!("{agent}|");
        let golden: Vec<&str> =
            include_str!("../golden/keys.txt").lines().filter(|line| line.starts_with(&prefix)).collect();
        assert!(!golden.is_empty() && keys == golden, "the keys of {agent} are now:\n{}", keys.join("\n"));
    }
}
