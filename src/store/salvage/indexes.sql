-- Tables with the columns of the indexes that repeat what `repair` needs. An index ends with its table's key.

CREATE TABLE indexed_pieces (
    added_after INTEGER, hash BLOB, chunk INTEGER, size INTEGER, original INTEGER, start INTEGER,
    PRIMARY KEY (added_after, hash, chunk, size, original, start)
) STRICT, WITHOUT ROWID;

CREATE TABLE indexed_originals (
    version_hash INTEGER NOT NULL, version_at INTEGER NOT NULL, rank INTEGER NOT NULL, kept INTEGER NOT NULL,
    agent TEXT NOT NULL, name TEXT NOT NULL, relative BLOB NOT NULL, id INTEGER PRIMARY KEY
) STRICT, WITHOUT ROWID;

CREATE TABLE indexed_file_states (
    compressed INTEGER NOT NULL, companion INTEGER NOT NULL, rank INTEGER NOT NULL, machine INTEGER NOT NULL,
    original INTEGER NOT NULL, agent TEXT NOT NULL, path BLOB NOT NULL, part TEXT NOT NULL, id INTEGER PRIMARY KEY
) STRICT, WITHOUT ROWID;

CREATE TABLE indexed_tombstones (
    public_id TEXT, agent TEXT, name TEXT, PRIMARY KEY (public_id, agent, name)
) STRICT, WITHOUT ROWID;

CREATE TABLE indexed_scrub_rules (
    salt BLOB NOT NULL, length INTEGER NOT NULL, filter INTEGER NOT NULL, hash BLOB NOT NULL, id INTEGER NOT NULL,
    PRIMARY KEY (salt, length, filter, hash, id)
) STRICT, WITHOUT ROWID;
