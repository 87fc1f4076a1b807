-- The ledger's tables and indexes, as all migrations together leave them. Triggers are left out.
-- This file is generated: change mempalace/store/migrations, then run
-- `python -m tests.support.schema`.

CREATE VIEW applied_edits AS
    SELECT f.* FROM call_files f JOIN calls c ON c.message = f.call
    WHERE f.edited AND (
        c.outcome = 'passed' OR c.action = 'run' OR c.outcome = 'unknown' AND c.result NOT NULL);

CREATE TABLE archive (
    id INTEGER PRIMARY KEY,
    source INTEGER NOT NULL REFERENCES sources,
    offset INTEGER NOT NULL,  -- the range of the source that it covers
    stop INTEGER NOT NULL,
    digest BLOB NOT NULL,  -- BLAKE2b-256 of the masked bytes
    codec TEXT NOT NULL,   -- 'zlib' as a hook wrote it, or else 'zstd'
    data BLOB NOT NULL     -- the masked bytes, compressed
);
CREATE INDEX archive_by_source ON archive (source, offset);

CREATE TABLE blocks (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    plain TEXT,       -- of one prompt, reply or note
    compressed BLOB,  -- in place of `plain`: consecutive messages of tool traffic
    codec TEXT,       -- of `compressed`: 'zlib' as a hook wrote it, or else 'zstd'
    first_drawer INTEGER,  -- its spans are found in this range of rows, which spares an index
    last_drawer INTEGER
);

CREATE TABLE borrowed (
    session INTEGER NOT NULL REFERENCES sessions,
    drawer INTEGER NOT NULL REFERENCES drawers,
    PRIMARY KEY (session, drawer)
) WITHOUT ROWID;
CREATE INDEX borrowed_by_drawer ON borrowed (drawer);

CREATE TABLE call_files (
    id INTEGER PRIMARY KEY,
    call INTEGER REFERENCES calls,
    exchange INTEGER NOT NULL REFERENCES messages,
    path TEXT NOT NULL,
    edited INTEGER NOT NULL,
    patch BLOB  -- zlib, with the call's text as its dictionary. Null if the agent gave none.
);
CREATE INDEX files_by_call ON call_files (call);
CREATE INDEX files_by_exchange ON call_files (exchange);
CREATE INDEX files_by_path ON call_files (path, exchange);

CREATE TABLE calls (
    message INTEGER PRIMARY KEY REFERENCES messages,
    exchange INTEGER NOT NULL REFERENCES messages,
    name TEXT NOT NULL,
    action TEXT NOT NULL,
    shape TEXT NOT NULL,
    outcome TEXT NOT NULL DEFAULT 'unknown',
    exit_code INTEGER,
    result INTEGER REFERENCES messages,  -- null until there is one, or if it had no text
    subagent TEXT NOT NULL DEFAULT '',    -- the thread that it started
    folder TEXT
);
CREATE INDEX calls_by_folder ON calls (folder) WHERE folder NOT NULL;

CREATE TABLE commits (
    call INTEGER NOT NULL REFERENCES calls,
    number INTEGER NOT NULL,
    sha TEXT NOT NULL,  -- as it was printed, or empty
    subject TEXT NOT NULL,
    branch TEXT NOT NULL, folder TEXT, rewrite TEXT NOT NULL DEFAULT '',
    PRIMARY KEY (call, number)
) WITHOUT ROWID;
CREATE INDEX commits_by_sha ON commits (sha);

CREATE TABLE digests (
    session INTEGER PRIMARY KEY REFERENCES sessions,
    entry INTEGER NOT NULL,  -- the session's last, when it was made
    model TEXT,
    gist TEXT NOT NULL,
    lines TEXT NOT NULL      -- JSON: the fields of each DigestLine
);

CREATE TABLE drawers (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,  -- the id that users see
    wing INTEGER NOT NULL REFERENCES wings,
    session INTEGER REFERENCES sessions,
    thread INTEGER REFERENCES threads,
    source INTEGER REFERENCES sources,
    exchange INTEGER REFERENCES messages,
    anchor INTEGER REFERENCES messages,  -- the prompt or tool call that this run of drawers follows
    previous INTEGER REFERENCES drawers, -- the drawer before it, of the same thread and kind
    continues INTEGER NOT NULL,          -- whether it starts in the middle of a message
    prompt_length INTEGER NOT NULL,      -- how many of its first characters the user typed
    kind TEXT NOT NULL,
    room TEXT NOT NULL,
    importance INTEGER NOT NULL,
    timestamp INTEGER NOT NULL,
    branch TEXT NOT NULL,
    room_is_chosen INTEGER NOT NULL DEFAULT 0,  -- by hand, so the rules leave it alone
    superseded INTEGER NOT NULL DEFAULT 0,      -- a newer copy stands for it in search
    line INTEGER,                               -- where it begins, in a project's file
    is_foreign INTEGER NOT NULL DEFAULT 0       -- someone else saved some of it
);
CREATE INDEX best_drawers ON drawers (wing, is_foreign, importance, timestamp)
    WHERE kind = 'speech';
CREATE INDEX drawers_by_exchange ON drawers (exchange);
CREATE INDEX drawers_by_thread ON drawers (thread, kind);
CREATE INDEX drawers_by_time ON drawers (timestamp);
CREATE INDEX drawers_by_wing ON drawers (wing, room);
CREATE INDEX superseded_drawers ON drawers (session) WHERE superseded;

CREATE TABLE earlier_results (
    message INTEGER PRIMARY KEY REFERENCES messages,
    call INTEGER NOT NULL REFERENCES calls
);
CREATE INDEX earlier_results_by_call ON earlier_results (call);

CREATE TABLE early_results (
    message INTEGER PRIMARY KEY REFERENCES messages,
    call_id TEXT NOT NULL,
    result TEXT NOT NULL
);
CREATE INDEX early_results_by_call ON early_results (call_id);

CREATE TABLE embedded (
    space INTEGER NOT NULL REFERENCES spaces,
    drawer INTEGER NOT NULL REFERENCES drawers,
    block INTEGER NOT NULL REFERENCES vector_blocks,
    PRIMARY KEY (space, drawer)
) WITHOUT ROWID;

CREATE TABLE entries (
    id INTEGER PRIMARY KEY,
    thread INTEGER NOT NULL REFERENCES threads,
    message INTEGER NOT NULL REFERENCES messages,
    source INTEGER NOT NULL REFERENCES sources,
    offset INTEGER NOT NULL,
    is_prompt INTEGER NOT NULL, is_rewound INTEGER NOT NULL DEFAULT 0,
    UNIQUE (message, thread)
);
CREATE INDEX entries_by_thread ON entries (thread);
CREATE INDEX prompts ON entries (source, offset) WHERE is_prompt;

CREATE TABLE facts (
    id INTEGER PRIMARY KEY,
    subject TEXT NOT NULL,
    predicate TEXT NOT NULL,
    object TEXT NOT NULL,
    subject_key TEXT NOT NULL,
    object_key TEXT NOT NULL,
    starts INTEGER,
    ends INTEGER,
    source_drawer TEXT,
    source_file TEXT,
    recorded INTEGER NOT NULL,
    wing INTEGER REFERENCES wings,  -- the project in which it was added
    folder TEXT
);
CREATE INDEX facts_by_object ON facts (object_key);
CREATE INDEX facts_by_subject ON facts (subject_key);
CREATE INDEX facts_by_wing ON facts (wing, recorded);

CREATE TABLE failures (
    message INTEGER PRIMARY KEY REFERENCES messages,
    words TEXT NOT NULL,
    echoed TEXT NOT NULL,  -- further words, which are arguments of the command too
    names TEXT NOT NULL,   -- of the steps that may be at fault, a line each
    is_certain INTEGER NOT NULL  -- or else an exit code was hidden, and this may be no error
);

CREATE TABLE former_drawers (
    name TEXT PRIMARY KEY,
    uuid TEXT NOT NULL,
    part INTEGER NOT NULL,
    position INTEGER NOT NULL
) WITHOUT ROWID;
CREATE INDEX former_drawers_by_uuid ON former_drawers (uuid);

CREATE TABLE former_wings (
    name TEXT PRIMARY KEY,
    wing INTEGER NOT NULL REFERENCES wings
) WITHOUT ROWID;

CREATE VIRTUAL TABLE keywords USING fts5 (
    prompt, rest, parts, seam, content = '', tokenize = 'porter unicode61 remove_diacritics 2'
);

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

CREATE TABLE loose_titles (leaf_uuid TEXT PRIMARY KEY, title TEXT NOT NULL) WITHOUT ROWID;

CREATE TABLE markers (name TEXT PRIMARY KEY, value INTEGER NOT NULL) WITHOUT ROWID;

CREATE TABLE mentions (
    key TEXT NOT NULL,
    source INTEGER NOT NULL,
    offset INTEGER NOT NULL,
    PRIMARY KEY (key, source, offset)
) WITHOUT ROWID;

CREATE TABLE messages (
    id INTEGER PRIMARY KEY,
    uuid TEXT NOT NULL,
    part INTEGER NOT NULL,
    role TEXT NOT NULL,
    timestamp INTEGER NOT NULL,
    call_id TEXT,
    quotations TEXT
);
CREATE INDEX messages_by_uuid ON messages (uuid);
CREATE INDEX tool_calls ON messages (call_id) WHERE role = 'tool_call';

CREATE TABLE model_calls (
    id INTEGER PRIMARY KEY,
    timestamp INTEGER NOT NULL,
    recipient TEXT NOT NULL,  -- the agent, program or server that was called
    tokens INTEGER NOT NULL,
    has_failed INTEGER NOT NULL
);

CREATE TABLE notes (
    message INTEGER PRIMARY KEY REFERENCES messages,
    author TEXT NOT NULL COLLATE NOCASE,
    topic TEXT NOT NULL,
    source_file TEXT,
    digest TEXT NOT NULL,
    folder TEXT
);
CREATE INDEX notes_by_author ON notes (author);
CREATE INDEX notes_by_digest ON notes (digest);
CREATE INDEX notes_by_file ON notes (source_file);

CREATE TABLE origins (
    key TEXT PRIMARY KEY,
    person TEXT NOT NULL,
    machine TEXT NOT NULL,
    is_foreign INTEGER NOT NULL
) WITHOUT ROWID;

CREATE TABLE outbox (id INTEGER PRIMARY KEY, kind TEXT NOT NULL, key TEXT NOT NULL);
CREATE INDEX outbox_by_key ON outbox (key);

CREATE TABLE pending (
    space INTEGER NOT NULL REFERENCES spaces,
    drawer INTEGER NOT NULL REFERENCES drawers,
    PRIMARY KEY (space, drawer)
) WITHOUT ROWID;

CREATE TABLE prompt_parents (
    thread INTEGER NOT NULL REFERENCES threads,
    parent TEXT NOT NULL,
    message INTEGER NOT NULL REFERENCES messages,
    PRIMARY KEY (thread, parent, message)
) WITHOUT ROWID;
CREATE INDEX parents_by_prompt ON prompt_parents (message);

CREATE TABLE pull_requests (
    message INTEGER NOT NULL REFERENCES messages,  -- the call that opened it, or the agent's link
    url TEXT NOT NULL, folder TEXT,
    PRIMARY KEY (message, url)
) WITHOUT ROWID;

CREATE TABLE purge_keys (key TEXT NOT NULL PRIMARY KEY) WITHOUT ROWID;

CREATE TABLE purges (id INTEGER PRIMARY KEY);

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

CREATE TABLE sessions (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,      -- the client's session id
    wing INTEGER REFERENCES wings,  -- null until the session has a message
    folder TEXT,
    title TEXT NOT NULL DEFAULT '',
    title_rank INTEGER NOT NULL DEFAULT 0,
    started INTEGER,
    ended INTEGER,
    client TEXT NOT NULL DEFAULT '',
    reader INTEGER NOT NULL DEFAULT 1,
    is_headless INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX sessions_by_reader ON sessions (reader) WHERE wing IS NOT NULL;
CREATE INDEX sessions_by_wing ON sessions (wing, ended);

CREATE TABLE shares (
    wing INTEGER PRIMARY KEY REFERENCES wings,
    server TEXT NOT NULL,
    server_wing INTEGER NOT NULL,
    is_active INTEGER NOT NULL,
    has_archive INTEGER NOT NULL,
    cursor TEXT NOT NULL
);

CREATE TABLE sources (
    id INTEGER PRIMARY KEY,
    path TEXT NOT NULL,
    replaced INTEGER NOT NULL DEFAULT 0,
    offset INTEGER NOT NULL DEFAULT 0,
    checksum INTEGER NOT NULL DEFAULT 0,   -- CRC-32 of all bytes before the offset
    edges INTEGER NOT NULL DEFAULT 0,      -- CRC-32 of the first and last of them
    inode TEXT NOT NULL DEFAULT '',
    seen TEXT NOT NULL DEFAULT '',         -- size and times when it was last read to its end
    state TEXT NOT NULL DEFAULT '{}',      -- what the reader knows of the lines so far
    watermark INTEGER NOT NULL DEFAULT 0,  -- the offset at the last checkpoint
    saved INTEGER NOT NULL DEFAULT 0,      -- when the cursor last moved
    has_known_gaps INTEGER NOT NULL DEFAULT 0,  -- `repair` found and reported them
    kind TEXT NOT NULL DEFAULT 'side file'
);
CREATE INDEX chat_logs ON sources (json_extract(state, '$.translator.opening'))
    WHERE kind = 'translated';
CREATE INDEX source_versions ON sources (path);
CREATE UNIQUE INDEX sources_by_path ON sources (path) WHERE NOT replaced;

CREATE TABLE spaces (
    id INTEGER PRIMARY KEY,
    token TEXT NOT NULL DEFAULT (hex(randomblob(8))),  -- tells caches that ids were reused
    model TEXT,
    dimension INTEGER NOT NULL,
    probe BLOB,  -- float32 vector of a fixed sentence: two models may go by one name
    baseline REAL NOT NULL,  -- the cosine that this model gives unrelated texts
    active INTEGER NOT NULL,
    every_kind INTEGER NOT NULL,  -- whether drawers other than speech and files are embedded
    revision INTEGER NOT NULL DEFAULT 0
);

CREATE TABLE spans (
    message INTEGER NOT NULL REFERENCES messages,
    drawer INTEGER NOT NULL REFERENCES drawers,
    start INTEGER NOT NULL,
    stop INTEGER NOT NULL, block INTEGER REFERENCES blocks, offset INTEGER,
    PRIMARY KEY (message, drawer)
) WITHOUT ROWID;
CREATE INDEX spans_by_drawer ON spans (drawer);

CREATE TABLE spills (
    name TEXT NOT NULL,
    session INTEGER NOT NULL REFERENCES sessions,
    size INTEGER NOT NULL,
    PRIMARY KEY (name, session)
) WITHOUT ROWID;

CREATE TABLE statements (
    message INTEGER NOT NULL REFERENCES messages,
    number INTEGER NOT NULL,
    kind TEXT NOT NULL,
    key TEXT NOT NULL,
    start INTEGER NOT NULL,
    stop INTEGER,  -- null for the end of the message
    wing INTEGER,  -- that of its drawer, or null if it holds in every project
    timestamp INTEGER NOT NULL, source TEXT, repeats TEXT NOT NULL DEFAULT '', replaces TEXT NOT NULL DEFAULT '',
    PRIMARY KEY (message, number)
) WITHOUT ROWID;
CREATE INDEX statements_by_key ON statements (key);
CREATE INDEX statements_by_source ON statements (source) WHERE source NOT NULL;
CREATE INDEX statements_by_wing ON statements (wing, kind, timestamp);

CREATE TABLE task_changes (
    call INTEGER NOT NULL REFERENCES calls,
    number INTEGER NOT NULL,
    key TEXT NOT NULL,
    subject TEXT NOT NULL,
    status TEXT NOT NULL,
    PRIMARY KEY (call, number)
) WITHOUT ROWID;

CREATE VIEW texts AS
    -- For other SQLite tools: the text of each drawer, except those of tool traffic.
    SELECT d.id, (
        SELECT group_concat(piece, char(10, 10)) FROM (
            SELECT substr(b.plain, s.offset + 1, s.stop - s.start) AS piece
            FROM spans s JOIN blocks b ON b.id = s.block WHERE s.drawer = d.id ORDER BY s.start)
    ) AS plain FROM drawers d;

CREATE TABLE threads (
    id INTEGER PRIMARY KEY,
    session INTEGER REFERENCES sessions,
    agent TEXT NOT NULL,
    exchange INTEGER REFERENCES messages,  -- the message that opened the current exchange
    UNIQUE (session, agent)
);

CREATE TABLE tickets (
    call INTEGER NOT NULL REFERENCES calls,
    name TEXT NOT NULL,  -- its address, or else its key
    PRIMARY KEY (call, name)
) WITHOUT ROWID;

CREATE TABLE tombstones (
    kind TEXT NOT NULL,
    key TEXT NOT NULL,
    is_imported INTEGER NOT NULL DEFAULT 0,  -- so the deletion is not ours to pass on
    PRIMARY KEY (kind, key)
) WITHOUT ROWID;

CREATE VIRTUAL TABLE tool_keywords USING fts5 (
    words, content = '', detail = none, columnsize = 0,
    tokenize = 'porter unicode61 remove_diacritics 2 categories ''L* N* Co M*'''
);

CREATE TABLE tunnels (
    id INTEGER PRIMARY KEY,
    source_wing INTEGER NOT NULL REFERENCES wings,
    source_room TEXT NOT NULL,
    target_wing INTEGER NOT NULL REFERENCES wings,
    target_room TEXT NOT NULL,
    label TEXT NOT NULL,
    source_drawer TEXT,
    target_drawer TEXT,
    created INTEGER NOT NULL
);

CREATE TABLE unindexed_chunks (
    source INTEGER NOT NULL,
    offset INTEGER NOT NULL,
    PRIMARY KEY (source, offset)
) WITHOUT ROWID;

CREATE TABLE unknown_records (
    source INTEGER NOT NULL REFERENCES sources,
    type TEXT NOT NULL,
    count INTEGER NOT NULL,
    PRIMARY KEY (source, type)
) WITHOUT ROWID;

CREATE TABLE vector_blocks (
    id INTEGER PRIMARY KEY,
    space INTEGER NOT NULL REFERENCES spaces,
    revision INTEGER NOT NULL,
    drawers BLOB NOT NULL,  -- little-endian int64
    scales BLOB NOT NULL,   -- little-endian float32
    codes BLOB NOT NULL     -- int8; a vector is its row times its scale
);
CREATE INDEX blocks_by_revision ON vector_blocks (space, revision);

CREATE TABLE wing_commands (
    wing INTEGER PRIMARY KEY,
    ended INTEGER NOT NULL,  -- the sum of its sessions' ends, when they were found
    commands TEXT NOT NULL   -- JSON: each one's text, purpose, time and drawer
);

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

CREATE TABLE wings (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    is_unclaimed INTEGER NOT NULL DEFAULT 0,  -- made by name, and waiting for its project
    is_chosen INTEGER NOT NULL DEFAULT 0
);

CREATE TABLE worktrees (
    call INTEGER NOT NULL REFERENCES calls,
    path TEXT NOT NULL,
    origin TEXT NOT NULL,
    PRIMARY KEY (call, path)
) WITHOUT ROWID;
