"""Format 3: text in blocks, a light index of tool traffic, repositories by history, learning."""

# This only moves rows. Sessions are then read again, which packs their text and fills in the rest.
SCRIPT = """
-- JSON: the start, stop and provenance of each stretch of a prompt that the user did not type.
ALTER TABLE messages ADD COLUMN quotations TEXT;

-- Several repositories may have had one folder. projects/identity.py tells them apart.
CREATE TEMP TABLE roots_of_format_2 AS SELECT * FROM wing_roots;
DROP TABLE wing_roots;
CREATE TABLE wing_roots (
    path TEXT NOT NULL,
    wing INTEGER NOT NULL REFERENCES wings,
    is_repository INTEGER NOT NULL,
    remote TEXT NOT NULL DEFAULT '',
    birthmark TEXT NOT NULL DEFAULT '',
    history TEXT NOT NULL DEFAULT '',
    other_remotes TEXT NOT NULL DEFAULT '',
    stamp TEXT NOT NULL DEFAULT '',
    is_pinned INTEGER NOT NULL DEFAULT 0,  -- put into its wing by hand, so it is not split off
    PRIMARY KEY (path, remote, birthmark, history)
) WITHOUT ROWID;
INSERT INTO wing_roots SELECT *, '', '', '', wing IN (SELECT id FROM wings WHERE is_chosen)
    FROM roots_of_format_2;
DROP TABLE roots_of_format_2;
REPLACE INTO markers SELECT 'regroup', 1 FROM wing_roots LIMIT 1;

-- The folder in which it was added, if that is of its own wing. It follows that folder in a split.
ALTER TABLE notes ADD COLUMN folder TEXT;
ALTER TABLE facts ADD COLUMN folder TEXT;

-- Where a call began, a commit was made or a request opened. Null is the session's own folder.
ALTER TABLE calls ADD COLUMN folder TEXT;
CREATE INDEX calls_by_folder ON calls (folder) WHERE folder NOT NULL;
ALTER TABLE commits ADD COLUMN folder TEXT;
ALTER TABLE pull_requests ADD COLUMN folder TEXT;
-- 'amend' or 'copy', if it was made from an earlier commit.
ALTER TABLE commits ADD COLUMN rewrite TEXT NOT NULL DEFAULT '';
CREATE TABLE tickets (
    call INTEGER NOT NULL REFERENCES calls,
    name TEXT NOT NULL,  -- its address, or else its key
    PRIMARY KEY (call, name)
) WITHOUT ROWID;
-- The worktrees that calls added or removed. `origin` is the folder in which git ran.
CREATE TABLE worktrees (
    call INTEGER NOT NULL REFERENCES calls,
    path TEXT NOT NULL,
    origin TEXT NOT NULL,
    PRIMARY KEY (call, path)
) WITHOUT ROWID;
-- A slow command's output comes in parts. `calls.result` is the last, and these are the others.
CREATE TABLE earlier_results (
    message INTEGER PRIMARY KEY REFERENCES messages,
    call INTEGER NOT NULL REFERENCES calls
);
CREATE INDEX earlier_results_by_call ON earlier_results (call);
-- A command has edits only if its agent saw the files change, so those count however it ended.
DROP VIEW applied_edits;
CREATE VIEW applied_edits AS
    SELECT f.* FROM call_files f JOIN calls c ON c.message = f.call
    WHERE f.edited AND (
        c.outcome = 'passed' OR c.action = 'run' OR c.outcome = 'unknown' AND c.result NOT NULL);

-- The calls that failed and the prompts that paste an error, by the words of that error.
CREATE TABLE failures (
    message INTEGER PRIMARY KEY REFERENCES messages,
    words TEXT NOT NULL,
    echoed TEXT NOT NULL,  -- further words, which are arguments of the command too
    names TEXT NOT NULL,   -- of the steps that may be at fault, a line each
    is_certain INTEGER NOT NULL  -- or else an exit code was hidden, and this may be no error
);

-- For a note that quotes a message: that message's uuid, and the keys of related statements.
ALTER TABLE statements ADD COLUMN source TEXT;
ALTER TABLE statements ADD COLUMN repeats TEXT NOT NULL DEFAULT '';
ALTER TABLE statements ADD COLUMN replaces TEXT NOT NULL DEFAULT '';
CREATE INDEX statements_by_source ON statements (source) WHERE source NOT NULL;
-- Format 2 found rules by their grammar. rules/feature.py keeps those that are in prompts.
-- A change of mind counted only after a rule, and may have been a go-ahead for one task.
DELETE FROM statements AS s WHERE kind = 'change' AND NOT EXISTS (
    SELECT 1 FROM statements r WHERE r.kind IN ('rule', 'added') AND r.timestamp <= s.timestamp
    AND coalesce(r.wing = s.wing, 1));
UPDATE statements SET kind = 'tentative' WHERE kind = 'change';
UPDATE notes SET topic = 'rule'
    WHERE topic = '' AND message IN (SELECT message FROM statements WHERE kind = 'added');

-- How far a model has read each session.
CREATE TABLE learned (
    session INTEGER PRIMARY KEY REFERENCES sessions,
    entry INTEGER NOT NULL DEFAULT 0,  -- the session's last, once all of it has been read
    turns INTEGER NOT NULL DEFAULT 0,  -- how many of its prompts and replies have been read
    model TEXT NOT NULL DEFAULT '',
    title TEXT NOT NULL DEFAULT '',
    conclusion TEXT NOT NULL DEFAULT '',
    failures INTEGER NOT NULL DEFAULT 0,  -- in a row
    failed_at INTEGER NOT NULL DEFAULT 0,
    error TEXT NOT NULL DEFAULT ''
);
CREATE TABLE model_calls (
    id INTEGER PRIMARY KEY,
    timestamp INTEGER NOT NULL,
    recipient TEXT NOT NULL,  -- the agent, program or server that was called
    tokens INTEGER NOT NULL,
    has_failed INTEGER NOT NULL
);
DROP TABLE proposals;

-- A cache, with commands that lack the variables which they need.
DELETE FROM wing_commands;

-- Earlier formats indexed a bare slash command as typed text, and stored that none of it was.
-- Taking a drawer out of the index needs the two to agree.
UPDATE drawers SET prompt_length = coalesce(
        (SELECT stop FROM spans WHERE drawer = drawers.id AND start = 0), 0)
    WHERE kind = 'tool' AND id IN (SELECT id FROM keywords_docsize WHERE sz >= x'01');

-- The text of messages. Each drawer's own text, as earlier formats kept it, becomes a block.
CREATE TABLE blocks (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    plain TEXT,       -- of one prompt, reply or note
    compressed BLOB,  -- in place of `plain`: consecutive messages of tool traffic
    codec TEXT,       -- of `compressed`: 'zlib' as a hook wrote it, or else 'zstd'
    first_drawer INTEGER,  -- its spans are found in this range of rows, which spares an index
    last_drawer INTEGER
);
INSERT INTO blocks SELECT *, iif(plain IS NULL, 'zlib', NULL), id, id FROM texts;
DROP VIEW drawer_texts;
DROP TABLE texts;
-- A span's text begins at `offset` in its block, and lies from `start` to `stop` in its drawer.
ALTER TABLE spans ADD COLUMN block INTEGER REFERENCES blocks;
ALTER TABLE spans ADD COLUMN offset INTEGER;
UPDATE spans SET block = drawer, offset = start;
CREATE VIEW texts AS
    -- For other SQLite tools: the text of each drawer, except those of tool traffic.
    SELECT d.id, (
        SELECT group_concat(piece, char(10, 10)) FROM (
            SELECT substr(b.plain, s.offset + 1, s.stop - s.start) AS piece
            FROM spans s JOIN blocks b ON b.id = s.block WHERE s.drawer = d.id ORDER BY s.start)
    ) AS plain FROM drawers d;
-- Its only separators are those of ASCII, so that a word is never taken for a phrase.
CREATE VIRTUAL TABLE tool_keywords USING fts5 (
    words, content = '', detail = none, columnsize = 0,
    tokenize = 'porter unicode61 remove_diacritics 2 categories ''L* N* Co M*'''
);
-- Merging segments by fours, as is the default, took a tenth of a large mine.
INSERT INTO keywords (keywords, rank) VALUES ('automerge', 8);
INSERT INTO tool_keywords (tool_keywords, rank) VALUES ('automerge', 8);

-- Format 2 missed our output in Codex's scripts, and kept the names of some forgotten files.
INSERT OR IGNORE INTO unindexed_chunks SELECT source, offset FROM archive
    WHERE source IN (SELECT id FROM sources WHERE kind = 'translated');
INSERT OR IGNORE INTO purge_keys SELECT key FROM tombstones;

-- Nor did it rewrite a large ledger after a deletion. Every purge now does.
INSERT INTO purges SELECT NULL WHERE EXISTS (SELECT 1 FROM tombstones)
    OR EXISTS (SELECT 1 FROM markers WHERE name = 'deletions');
DELETE FROM markers WHERE name = 'unzeroed';
"""
