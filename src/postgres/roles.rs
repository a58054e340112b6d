//! The SQL that creates the roles for pushing, for reading totals and for reading everything.

use super::server::quoted;

const TEMPLATE: &str = include_str!("roles.sql");

/// PostgreSQL cuts a name at 63 bytes, which must not make the three roles one.
const MAX_PREFIX_BYTES: usize = 56;

/// The roles are named after the schema, so that those of two schemas stay apart.
pub(crate) fn roles_sql(schema: &str) -> String {
    let prefix = &schema[..schema.floor_char_boundary(MAX_PREFIX_BYTES)];
    let role = |purpose: &str| quoted(&format!("{prefix}_{purpose}"));
    let create = |purpose| {
        let block = format!("BEGIN CREATE ROLE {}; EXCEPTION WHEN duplicate_object THEN END", role(purpose));
        format!("DO '{}';", block.replace('\'', "''"))
    };
    let parts = TEMPLATE.split(['{', '}']).enumerate().map(|(index, part)| match part {
        _ if index % 2 == 0 => part.to_owned(),
        "schema" => quoted(schema),
        "create_roles" => ["push", "totals", "read"].map(create).join("\n"),
        purpose => role(purpose),
    });
    parts.collect()
}
