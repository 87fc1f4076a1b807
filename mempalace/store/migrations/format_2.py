"""Format 2: the work record, rules and recall. It is released, so its script never changes."""

# Opening a palace runs this, perhaps in a hook, so it reads no text. capture/reread.py then fills
# the new tables from the archive.
SCRIPT = """
ALTER TABLE sessions ADD COLUMN reader INTEGER NOT NULL DEFAULT 1;
CREATE INDEX sessions_by_reader ON sessions (reader) WHERE wing IS NOT NULL;
ALTER TABLE sources ADD COLUMN kind TEXT NOT NULL DEFAULT 'side file';
UPDATE sources SET kind = iif(json_type(state, '$.format') IS NULL, 'transcript', 'translated')
    WHERE coalesce(json_type(state, '$.format'), json_type(state, '$.session')) IS NOT NULL;
CREATE INDEX chat_logs ON sources (json_extract(state, '$.translator.opening'))
    WHERE kind = 'translated';
-- Every version of a file, and not only the current one.
CREATE INDEX source_versions ON sources (path);
DELETE FROM unknown_records WHERE type IN ('declined-call', 'file-history-delta');

-- The work record. A call's input is the text of its message, which `shape` takes apart again.
CREATE TABLE calls (
    message INTEGER PRIMARY KEY REFERENCES messages,
    exchange INTEGER NOT NULL REFERENCES messages,
    name TEXT NOT NULL,
    action TEXT NOT NULL,
    shape TEXT NOT NULL,
    outcome TEXT NOT NULL DEFAULT 'unknown',
    exit_code INTEGER,
    result INTEGER REFERENCES messages,  -- null until there is one, or if it had no text
    subagent TEXT NOT NULL DEFAULT ''    -- the thread that it started
);
-- How a call came out whose result is saved while it is not: the client may write them so.
CREATE TABLE early_results (
    message INTEGER PRIMARY KEY REFERENCES messages,
    call_id TEXT NOT NULL,
    result TEXT NOT NULL
);
CREATE INDEX early_results_by_call ON early_results (call_id);
-- Each file that a call read or edited. Rows from format 1 have no call.
CREATE TABLE call_files (
    id INTEGER PRIMARY KEY,
    call INTEGER REFERENCES calls,
    exchange INTEGER NOT NULL REFERENCES messages,
    path TEXT NOT NULL,
    edited INTEGER NOT NULL,
    patch BLOB  -- zlib, with the call's text as its dictionary. Null if the agent gave none.
);
INSERT INTO call_files (exchange, path, edited) SELECT * FROM touches;
DROP TABLE touches;
CREATE INDEX files_by_call ON call_files (call);
CREATE INDEX files_by_exchange ON call_files (exchange);
CREATE INDEX files_by_path ON call_files (path, exchange);
-- An agent that does not say how an edit came out is taken at its result.
CREATE VIEW applied_edits AS
    SELECT f.* FROM call_files f JOIN calls c ON c.message = f.call
    WHERE f.edited AND (c.outcome = 'passed' OR c.outcome = 'unknown' AND c.result NOT NULL);
CREATE TABLE commits (
    call INTEGER NOT NULL REFERENCES calls,
    number INTEGER NOT NULL,
    sha TEXT NOT NULL,  -- as it was printed, or empty
    subject TEXT NOT NULL,
    branch TEXT NOT NULL,
    PRIMARY KEY (call, number)
) WITHOUT ROWID;
CREATE INDEX commits_by_sha ON commits (sha);
CREATE TABLE pull_requests (
    message INTEGER NOT NULL REFERENCES messages,  -- the call that opened it, or the agent's link
    url TEXT NOT NULL,
    PRIMARY KEY (message, url)
) WITHOUT ROWID;
-- Changes to an agent's task list. An empty field is left as it was, and number 0 clears the list.
CREATE TABLE task_changes (
    call INTEGER NOT NULL REFERENCES calls,
    number INTEGER NOT NULL,
    key TEXT NOT NULL,
    subject TEXT NOT NULL,
    status TEXT NOT NULL,
    PRIMARY KEY (call, number)
) WITHOUT ROWID;

ALTER TABLE entries ADD COLUMN is_rewound INTEGER NOT NULL DEFAULT 0;
-- The record that each prompt follows. A second prompt after the same record is a rewind.
CREATE TABLE prompt_parents (
    thread INTEGER NOT NULL REFERENCES threads,
    parent TEXT NOT NULL,
    message INTEGER NOT NULL REFERENCES messages,
    PRIMARY KEY (thread, parent, message)
) WITHOUT ROWID;
CREATE INDEX parents_by_prompt ON prompt_parents (message);
-- How much of a side file of tool output a session has, since more may be written later.
CREATE TABLE spills (
    name TEXT NOT NULL,
    session INTEGER NOT NULL REFERENCES sessions,
    size INTEGER NOT NULL,
    PRIMARY KEY (name, session)
) WITHOUT ROWID;

-- The id of a drawer that was cut differently when its session was read again, and where it began.
CREATE TABLE former_drawers (
    name TEXT PRIMARY KEY,
    uuid TEXT NOT NULL,
    part INTEGER NOT NULL,
    position INTEGER NOT NULL
) WITHOUT ROWID;
CREATE INDEX former_drawers_by_uuid ON former_drawers (uuid);
-- The names of wings that were renamed or merged, which still lead to them.
CREATE TABLE former_wings (
    name TEXT PRIMARY KEY,
    wing INTEGER NOT NULL REFERENCES wings
) WITHOUT ROWID;
-- A wing that was renamed or merged by hand is left alone by the rules.
ALTER TABLE wings ADD COLUMN is_chosen INTEGER NOT NULL DEFAULT 0;
-- By these a repository is known in another folder.
ALTER TABLE wing_roots ADD COLUMN remote TEXT NOT NULL DEFAULT '';
ALTER TABLE wing_roots ADD COLUMN birthmark TEXT NOT NULL DEFAULT '';
REPLACE INTO markers SELECT 'regroup', 1 FROM wing_roots LIMIT 1;

-- Where in the archive each session's records are, and where our own output names an id.
CREATE TABLE mentions (
    key TEXT NOT NULL,
    source INTEGER NOT NULL,
    offset INTEGER NOT NULL,
    PRIMARY KEY (key, source, offset)
) WITHOUT ROWID;
CREATE TABLE unindexed_chunks (
    source INTEGER NOT NULL,
    offset INTEGER NOT NULL,
    PRIMARY KEY (source, offset)
) WITHOUT ROWID;
INSERT OR IGNORE INTO unindexed_chunks SELECT source, offset FROM archive;
CREATE TRIGGER index_chunk AFTER INSERT ON archive
    BEGIN INSERT OR IGNORE INTO unindexed_chunks VALUES (new.source, new.offset); END;
-- The ids whose mentions the next purge clears. Format 1 left copies of what it forgot.
CREATE TABLE purge_keys (key TEXT NOT NULL PRIMARY KEY) WITHOUT ROWID;
INSERT OR IGNORE INTO purge_keys SELECT key FROM tombstones;
INSERT INTO purges SELECT NULL FROM tombstones LIMIT 1;
CREATE INDEX borrowed_by_drawer ON borrowed (drawer);
-- Format 1 did not ask SQLite to zero what it freed, so its first purge rewrites the file.
REPLACE INTO markers SELECT 'unzeroed', 1 FROM messages LIMIT 1;

ALTER TABLE sessions ADD COLUMN is_headless INTEGER NOT NULL DEFAULT 0;
-- Where a message holds a rule, or something to remember. A mark has the key of its rule.
CREATE TABLE statements (
    message INTEGER NOT NULL REFERENCES messages,
    number INTEGER NOT NULL,
    kind TEXT NOT NULL,
    key TEXT NOT NULL,
    start INTEGER NOT NULL,
    stop INTEGER,  -- null for the end of the message
    wing INTEGER,  -- that of its drawer, or null if it holds in every project
    timestamp INTEGER NOT NULL,
    PRIMARY KEY (message, number)
) WITHOUT ROWID;
CREATE INDEX statements_by_wing ON statements (wing, kind, timestamp);
CREATE INDEX statements_by_key ON statements (key);
CREATE TRIGGER move_statements AFTER UPDATE OF wing ON drawers WHEN new.kind = 'speech'
    BEGIN UPDATE statements SET wing = new.wing WHERE wing != new.wing
        AND message IN (SELECT message FROM spans WHERE drawer = new.id); END;
INSERT INTO statements SELECT m.id, 0, 'note', '', 0, NULL, min(d.wing), m.timestamp
    FROM notes n CROSS JOIN messages m ON m.id = n.message CROSS JOIN drawers d ON d.exchange = m.id
    WHERE m.role = 'note' GROUP BY m.id;
CREATE INDEX facts_by_wing ON facts (wing, recorded);
REPLACE INTO markers SELECT 'format 1 keywords', id FROM drawers ORDER BY id DESC LIMIT 1;

-- What was given unasked, as ids and never as text. The moment 'compaction' starts a new budget.
CREATE TABLE recalls (
    id INTEGER PRIMARY KEY,
    session TEXT NOT NULL,   -- the client's id: it may not be saved yet
    subagent TEXT NOT NULL,
    moment TEXT NOT NULL,
    timestamp INTEGER NOT NULL,
    drawers TEXT NOT NULL,   -- their ids, with spaces between
    subject TEXT NOT NULL,   -- a checksum of the file that was read
    size INTEGER NOT NULL    -- in characters
);
CREATE INDEX recalls_by_session ON recalls (session, subagent);
-- A wing's working commands, which take a hook too long to find. Any deletion empties it.
CREATE TABLE wing_commands (
    wing INTEGER PRIMARY KEY,
    ended INTEGER NOT NULL,  -- the sum of its sessions' ends, when they were found
    commands TEXT NOT NULL   -- JSON: each one's text, purpose, time and drawer
);
"""
