"""Format 1: the first tables. It is released, so its script never changes."""

TOKENIZER = "porter unicode61 remove_diacritics 2"

_TABLES = f"""
CREATE TABLE wings (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    is_unclaimed INTEGER NOT NULL DEFAULT 0  -- made by name, and waiting for its project
);
CREATE TABLE wing_roots (
    path TEXT PRIMARY KEY,
    wing INTEGER NOT NULL REFERENCES wings,
    is_repository INTEGER NOT NULL
) WITHOUT ROWID;

CREATE TABLE sessions (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,      -- the client's session id
    wing INTEGER REFERENCES wings,  -- null until the session has a message
    folder TEXT,
    title TEXT NOT NULL DEFAULT '',
    title_rank INTEGER NOT NULL DEFAULT 0,
    started INTEGER,
    ended INTEGER,
    client TEXT NOT NULL DEFAULT ''
);
CREATE INDEX sessions_by_wing ON sessions (wing, ended);
-- Titles that name their session by one of its messages, until that message is found.
CREATE TABLE loose_titles (leaf_uuid TEXT PRIMARY KEY, title TEXT NOT NULL) WITHOUT ROWID;

-- A session's main conversation (agent is empty), or that of a subagent. A note has a thread of
-- its own, with no session.
CREATE TABLE threads (
    id INTEGER PRIMARY KEY,
    session INTEGER REFERENCES sessions,
    agent TEXT NOT NULL,
    exchange INTEGER REFERENCES messages,  -- the message that opened the current exchange
    UNIQUE (session, agent)
);

-- A file and its cursor. When a file is replaced, the old row and its archive stay.
CREATE TABLE sources (
    id INTEGER PRIMARY KEY,
    path TEXT NOT NULL,
    replaced INTEGER NOT NULL DEFAULT 0,
    offset INTEGER NOT NULL DEFAULT 0,
    checksum INTEGER NOT NULL DEFAULT 0,   -- CRC-32 of all bytes before the offset
    edges INTEGER NOT NULL DEFAULT 0,      -- CRC-32 of the first and last of them
    inode TEXT NOT NULL DEFAULT '',
    seen TEXT NOT NULL DEFAULT '',         -- size and times when it was last read to its end
    state TEXT NOT NULL DEFAULT '{{}}',      -- what the reader knows of the lines so far
    watermark INTEGER NOT NULL DEFAULT 0,  -- the offset at the last checkpoint
    saved INTEGER NOT NULL DEFAULT 0,      -- when the cursor last moved
    has_known_gaps INTEGER NOT NULL DEFAULT 0  -- `repair` found and reported them
);
CREATE UNIQUE INDEX sources_by_path ON sources (path) WHERE NOT replaced;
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
CREATE TABLE unknown_records (
    source INTEGER NOT NULL REFERENCES sources,
    type TEXT NOT NULL,
    count INTEGER NOT NULL,
    PRIMARY KEY (source, type)
) WITHOUT ROWID;

-- The text of a message is its spans, joined in the order of their drawers. A forgotten message
-- keeps its row, with the role 'forgotten' and no spans.
CREATE TABLE messages (
    id INTEGER PRIMARY KEY,
    uuid TEXT NOT NULL,
    part INTEGER NOT NULL,
    role TEXT NOT NULL,
    timestamp INTEGER NOT NULL,
    call_id TEXT
);
CREATE INDEX messages_by_uuid ON messages (uuid);
CREATE INDEX tool_calls ON messages (call_id) WHERE role = 'tool_call';
-- A message's place in a thread. Forks give one message several entries.
CREATE TABLE entries (
    id INTEGER PRIMARY KEY,
    thread INTEGER NOT NULL REFERENCES threads,
    message INTEGER NOT NULL REFERENCES messages,
    source INTEGER NOT NULL REFERENCES sources,
    offset INTEGER NOT NULL,
    is_prompt INTEGER NOT NULL,
    UNIQUE (message, thread)
);
CREATE INDEX entries_by_thread ON entries (thread);
CREATE INDEX prompts ON entries (source, offset) WHERE is_prompt;

-- Text has a table of its own, so that filters scan narrow rows.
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
CREATE INDEX superseded_drawers ON drawers (session) WHERE superseded;
CREATE INDEX drawers_by_thread ON drawers (thread, kind);
CREATE INDEX drawers_by_exchange ON drawers (exchange);
CREATE INDEX drawers_by_wing ON drawers (wing, room);
CREATE INDEX drawers_by_time ON drawers (timestamp);
CREATE INDEX best_drawers ON drawers (wing, is_foreign, importance, timestamp)
    WHERE kind = 'speech';
CREATE TABLE texts (
    id INTEGER PRIMARY KEY REFERENCES drawers,
    plain TEXT,
    compressed BLOB  -- for tool traffic, in place of `plain`: its bytes, compressed with zlib
);
-- Our connections have `decompress`.
CREATE VIEW drawer_texts AS
    SELECT id, coalesce(plain, CAST(decompress(compressed) AS TEXT)) AS text FROM texts;
CREATE TABLE spans (
    message INTEGER NOT NULL REFERENCES messages,
    drawer INTEGER NOT NULL REFERENCES drawers,
    start INTEGER NOT NULL,
    stop INTEGER NOT NULL,
    PRIMARY KEY (message, drawer)
) WITHOUT ROWID;
CREATE INDEX spans_by_drawer ON spans (drawer);
-- Drawers that a fork shares with the session that was saved first.
CREATE TABLE borrowed (
    session INTEGER NOT NULL REFERENCES sessions,
    drawer INTEGER NOT NULL REFERENCES drawers,
    PRIMARY KEY (session, drawer)
) WITHOUT ROWID;
CREATE TABLE touches (
    exchange INTEGER NOT NULL REFERENCES messages,
    path TEXT NOT NULL,
    edited INTEGER NOT NULL,
    PRIMARY KEY (exchange, path)
) WITHOUT ROWID;

-- Messages with no session: added drawers, diary entries, and each version of a project's file.
CREATE TABLE notes (
    message INTEGER PRIMARY KEY REFERENCES messages,
    author TEXT NOT NULL COLLATE NOCASE,
    topic TEXT NOT NULL,
    source_file TEXT,
    digest TEXT NOT NULL
);
CREATE INDEX notes_by_author ON notes (author);
CREATE INDEX notes_by_digest ON notes (digest);
CREATE INDEX notes_by_file ON notes (source_file);
-- A fact holds from `starts` up to but not including `ends`; null leaves that side open.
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
    wing INTEGER REFERENCES wings  -- the project in which it was added
);
CREATE INDEX facts_by_subject ON facts (subject_key);
CREATE INDEX facts_by_object ON facts (object_key);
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

-- What was deleted and must not come back; ledger/tombstones.py lists the kinds.
CREATE TABLE tombstones (
    kind TEXT NOT NULL,
    key TEXT NOT NULL,
    is_imported INTEGER NOT NULL DEFAULT 0,  -- so the deletion is not ours to pass on
    PRIMARY KEY (kind, key)
) WITHOUT ROWID;
-- A row for each deletion whose traces are not yet cleared from the archive and the free pages.
CREATE TABLE purges (id INTEGER PRIMARY KEY);
CREATE TABLE markers (name TEXT PRIMARY KEY, value INTEGER NOT NULL) WITHOUT ROWID;

CREATE VIRTUAL TABLE keywords USING fts5 (
    prompt, rest, parts, seam, content = '', tokenize = '{TOKENIZER}'
);

-- The vectors of one embedder. Search uses the active space; `reembed` fills another.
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
CREATE TABLE vector_blocks (
    id INTEGER PRIMARY KEY,
    space INTEGER NOT NULL REFERENCES spaces,
    revision INTEGER NOT NULL,
    drawers BLOB NOT NULL,  -- little-endian int64
    scales BLOB NOT NULL,   -- little-endian float32
    codes BLOB NOT NULL     -- int8; a vector is its row times its scale
);
CREATE INDEX blocks_by_revision ON vector_blocks (space, revision);
CREATE TABLE embedded (
    space INTEGER NOT NULL REFERENCES spaces,
    drawer INTEGER NOT NULL REFERENCES drawers,
    block INTEGER NOT NULL REFERENCES vector_blocks,
    PRIMARY KEY (space, drawer)
) WITHOUT ROWID;
CREATE TABLE pending (
    space INTEGER NOT NULL REFERENCES spaces,
    drawer INTEGER NOT NULL REFERENCES drawers,
    PRIMARY KEY (space, drawer)
) WITHOUT ROWID;

-- Both are derived, and go when any message of their session does.
CREATE TABLE digests (
    session INTEGER PRIMARY KEY REFERENCES sessions,
    entry INTEGER NOT NULL,  -- the session's last, when it was made
    model TEXT,
    gist TEXT NOT NULL,
    lines TEXT NOT NULL      -- JSON: the fields of each DigestLine
);
CREATE TABLE proposals (
    id TEXT PRIMARY KEY,
    session INTEGER NOT NULL REFERENCES sessions,
    subject TEXT NOT NULL,
    predicate TEXT NOT NULL,
    object TEXT NOT NULL,
    drawer TEXT NOT NULL,
    model TEXT NOT NULL,
    is_settled INTEGER NOT NULL DEFAULT 0  -- accepted or rejected, so not proposed again
) WITHOUT ROWID;

-- Each wing that is shared, or once was, and how far it has been pulled.
CREATE TABLE shares (
    wing INTEGER PRIMARY KEY REFERENCES wings,
    server TEXT NOT NULL,
    server_wing INTEGER NOT NULL,
    is_active INTEGER NOT NULL,
    has_archive INTEGER NOT NULL,
    cursor TEXT NOT NULL
);
-- Who saved each message, session and tunnel that came from a server. Any other was saved here.
CREATE TABLE origins (
    key TEXT PRIMARY KEY,
    person TEXT NOT NULL,
    machine TEXT NOT NULL,
    is_foreign INTEGER NOT NULL
) WITHOUT ROWID;
-- What has changed since the last push. The triggers below fill it.
CREATE TABLE outbox (id INTEGER PRIMARY KEY, kind TEXT NOT NULL, key TEXT NOT NULL);
CREATE INDEX outbox_by_key ON outbox (key);
"""

_TUNNEL = "json_array({0}.source_wing, {0}.source_room, {0}.target_wing, {0}.target_room)"
_DRAWER = "(SELECT name FROM drawers WHERE id = {})"
# An event, when it counts, and the kind and key under which it is queued.
_CHANGES = (
    ("INSERT ON entries", "1", "message", "(SELECT uuid FROM messages WHERE id = new.message)"),
    ("INSERT ON notes", "1", "message", "(SELECT uuid FROM messages WHERE id = new.message)"),
    ("DELETE ON spans", "1", "message", "(SELECT uuid FROM messages WHERE id = old.message)"),
    ("UPDATE OF title ON sessions", "new.title != old.title", "session", "new.name"),
    ("DELETE ON drawers", "1", "drawer", "old.name"),
    ("UPDATE ON texts", "1", "drawer", _DRAWER.format("new.id")),
    ("DELETE ON pending", "1", "drawer", _DRAWER.format("old.drawer")),
    ("UPDATE OF superseded ON drawers", "1", "drawer", "new.name"),
    (
        "UPDATE OF room_is_chosen ON drawers",
        "new.room_is_chosen AND NOT (old.room_is_chosen AND old.wing = new.wing "
        "AND old.room = new.room)",
        "place",
        "new.name",
    ),
    ("INSERT ON facts", "1", "fact", "new.id"),
    ("UPDATE ON facts", "new.ends IS NOT old.ends", "fact", "new.id"),
    ("UPDATE ON tunnels", "1", "tunnel", _TUNNEL.format("new")),
    ("DELETE ON tunnels", "1", "tunnel", _TUNNEL.format("old")),
    ("INSERT ON tombstones", "new.kind IN ('message', 'session')", "deletion", "new.key"),
    ("INSERT ON archive", "1", "chunk", "new.id"),
    ("UPDATE ON archive", "1", "archive", "new.source"),
)
_TRIGGERS = "".join(
    f"""CREATE TRIGGER queue_{number} AFTER {event} WHEN EXISTS (SELECT 1 FROM shares) AND {when}
    BEGIN INSERT INTO outbox VALUES (NULL, '{kind}', coalesce({key}, '')); END;\n"""
    for number, (event, when, kind, key) in enumerate(_CHANGES)
)

SCRIPT = _TABLES + _TRIGGERS
