-- Replaces the rows that were lost with what the indexes and other tables say of them.

INSERT OR IGNORE INTO pieces (original, start, size, hash, chunk)
SELECT original, start, size, hash, chunk FROM indexed_pieces;

-- The index does not say whether a version was pinned, so it is.
INSERT OR IGNORE INTO originals (id, agent, name, relative, rank, kept, version_at, version_hash, parser, pinned, written_at, size)
SELECT id, agent, name, relative, rank, kept, version_at, version_hash, 0, 1, version_at,
    (SELECT coalesce(max(start + size), 0) FROM pieces WHERE original = o.id AND typeof(start + size) = 'integer')
FROM indexed_originals o;

-- Format 1 ranks the versions of a file by id.
UPDATE originals SET version_at = id, version_hash = head WHERE version_at = 0;

INSERT OR IGNORE INTO file_states
    (id, agent, path, part, machine, original, rank, companion, compressed, matched_bytes, grew_to, on_disk, refused, seen_at)
SELECT f.id, f.agent, path, part, machine, original, f.rank, companion, compressed, o.size, o.size, 0, 0, o.version_at
FROM indexed_file_states f JOIN originals o ON o.id = f.original;

-- The index does not say why a session is kept out. `forget --undo` lets in one that was only excluded.
INSERT OR IGNORE INTO tombstones SELECT agent, name, public_id, 'forgotten', public_id FROM indexed_tombstones;

INSERT INTO archive (id) SELECT archive FROM machines WHERE id = 1 AND NOT EXISTS (SELECT 1 FROM archive);
INSERT OR IGNORE INTO machines (id, archive) SELECT 1, id FROM archive;

INSERT OR IGNORE INTO scrub_rules (id, salt, length, filter, hash) SELECT id, salt, length, filter, hash FROM indexed_scrub_rules;
