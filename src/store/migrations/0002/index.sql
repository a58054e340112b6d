-- The full-text index, keyed by the ids of `steps`. It replaces `words` once it is filled.
-- Format 1 deletes a row by adding a marker for each of its words, and a merge can keep those markers. With
-- `contentless_delete` a marker holds only the id. SQLite 3.40 cannot query this table, and no view does.
CREATE VIRTUAL TABLE new_words USING fts5 (
    text, content = '', contentless_delete = 1, tokenize = 'unicode61 remove_diacritics 2'
);
-- These settings are explained in format 1.
INSERT INTO new_words (new_words, rank) VALUES ('hashsize', 8000000), ('automerge', 16), ('crisismerge', 32);
