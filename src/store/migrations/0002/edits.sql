-- The files that each call asks to change, whatever came of it. The changed text is read from the call's input.
CREATE TABLE edit_rows (
    step INTEGER NOT NULL,
    -- Its place among the call's edits.
    number INTEGER NOT NULL,
    session INTEGER NOT NULL,
    -- A relative path is within the session's `cwd`.
    path TEXT NOT NULL,
    moved_from TEXT,
    operation TEXT NOT NULL,
    added INTEGER,
    removed INTEGER,
    PRIMARY KEY (step, number)
) STRICT, WITHOUT ROWID;
CREATE INDEX edits_by_session ON edit_rows (session, path);

-- What a call's result says of its edit. A result may be read before its call.
CREATE TABLE edit_results (
    step INTEGER PRIMARY KEY,
    is_new_file INTEGER NOT NULL,
    -- The result has a diff, or the file's earlier content.
    has_text INTEGER NOT NULL,
    added INTEGER,
    removed INTEGER
) STRICT;

CREATE TRIGGER edits_deleted AFTER DELETE ON steps WHEN old.role IS NULL BEGIN
    DELETE FROM edit_rows WHERE step = old.id;
    DELETE FROM edit_results WHERE step = old.id;
END;
