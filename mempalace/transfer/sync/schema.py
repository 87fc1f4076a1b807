"""The server's tables, in the schema `mempalace`. Migrations are only ever appended."""

INDEXED_DIMENSIONS = (384, 768, 1024)  # a member may not create an index; others are scanned

_MAY_READ = "wing = ANY ((SELECT allowed_wings())::int[])"

_FIRST = f"""
CREATE TABLE meta (id uuid NOT NULL DEFAULT gen_random_uuid(), version int NOT NULL);
INSERT INTO meta (version) VALUES (0);

CREATE TABLE wings (
    id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name text NOT NULL,
    remote text UNIQUE
);
CREATE UNIQUE INDEX ON wings (name) WHERE remote IS NULL;
-- A member who is listed here has these wings only.
CREATE TABLE limits (member name, wing int REFERENCES wings, PRIMARY KEY (member, wing));

-- What palaces pull. A body is JSON, as text: jsonb refuses NUL and lone surrogates.
CREATE TABLE records (
    kind text,
    key text,
    wing int REFERENCES wings,
    saved_by name DEFAULT session_user,
    machine text NOT NULL,
    position bigint GENERATED ALWAYS AS IDENTITY,
    xid xid8 NOT NULL DEFAULT pg_current_xact_id(),
    other_wing int REFERENCES wings,  -- of a tunnel
    session text,
    uuid text,
    drawers text[],
    body text NOT NULL,
    PRIMARY KEY (key, kind, wing, saved_by)
);
CREATE INDEX ON records (wing, xid);
CREATE INDEX ON records (position);
CREATE INDEX ON records (uuid);
CREATE INDEX ON records (session);

CREATE TABLE models (
    id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name text NOT NULL,
    probe bytea NOT NULL,
    baseline float8 NOT NULL
);
-- What `search --shared` reads, and where palaces find vectors to reuse.
CREATE TABLE drawers (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name text NOT NULL,
    saved_by name NOT NULL DEFAULT session_user,
    machine text NOT NULL,
    wing int NOT NULL REFERENCES wings,
    room text NOT NULL,
    session text,
    branch text NOT NULL,
    timestamp bigint NOT NULL,
    previous text,
    roles text[] NOT NULL,
    files text NOT NULL,
    source_file text NOT NULL,
    digest text NOT NULL,
    words tsvector NOT NULL,
    body text NOT NULL,
    model int REFERENCES models,
    embedding halfvec,
    UNIQUE (name, saved_by)
);
CREATE INDEX ON drawers (previous);
CREATE INDEX ON drawers (wing, timestamp);
CREATE INDEX ON drawers (session text_pattern_ops);
CREATE INDEX ON drawers USING gin (words);

CREATE FUNCTION is_limited() RETURNS boolean
    LANGUAGE sql STABLE SECURITY DEFINER SET search_path = mempalace, pg_temp
    RETURN EXISTS (SELECT FROM limits WHERE member = session_user);
CREATE FUNCTION allowed_wings() RETURNS int[]
    LANGUAGE sql STABLE SECURITY DEFINER SET search_path = mempalace, pg_temp
    RETURN CASE WHEN is_limited() THEN ARRAY (SELECT wing FROM limits WHERE member = session_user)
                ELSE ARRAY (SELECT id FROM wings) END;

-- The planner inlines this, and drops the filters that are not given.
CREATE FUNCTION passes(d drawers, wings int[], f jsonb) RETURNS boolean LANGUAGE sql IMMUTABLE AS $$
    SELECT (wings IS NULL OR d.wing = ANY (wings))
       AND (NOT f ? 'room' OR d.room = f ->> 'room')
       AND (NOT f ? 'session' OR starts_with(d.session, f ->> 'session'))
       AND (NOT f ? 'role' OR f ->> 'role' = ANY (d.roles))
       AND (NOT f ? 'branch' OR d.branch = f ->> 'branch')
       AND (NOT f ? 'file' OR strpos(d.files, f ->> 'file') > 0)
       AND (NOT f ? 'source_file' OR strpos(d.source_file, f ->> 'source_file') > 0)
       AND (NOT f ? 'since' OR d.timestamp >= (f ->> 'since')::bigint)
       AND (NOT f ? 'before' OR d.timestamp < (f ->> 'before')::bigint)
$$;
-- Under row security, @@ may not use its index. So this runs as the owner, and checks for itself.
CREATE FUNCTION matches(query tsquery, wings int[], f jsonb, most int) RETURNS SETOF bigint
    LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = mempalace, pg_temp AS $$
BEGIN
    IF has_table_privilege(session_user, 'drawers', 'SELECT') THEN
        RETURN QUERY EXECUTE
            'SELECT id FROM drawers d WHERE words @@ $1 AND wing = ANY ($2) AND passes(d, $3, $4)
             LIMIT $5' USING query, allowed_wings(), wings, f, most;
    END IF;
END $$;

ALTER TABLE meta ENABLE ROW LEVEL SECURITY;
ALTER TABLE limits ENABLE ROW LEVEL SECURITY;
ALTER TABLE models ENABLE ROW LEVEL SECURITY;
ALTER TABLE wings ENABLE ROW LEVEL SECURITY;
ALTER TABLE records ENABLE ROW LEVEL SECURITY;
ALTER TABLE drawers ENABLE ROW LEVEL SECURITY;
CREATE POLICY reading ON meta FOR SELECT USING (true);
CREATE POLICY reading ON models FOR SELECT USING (true);
CREATE POLICY adding ON models FOR INSERT WITH CHECK (true);
CREATE POLICY reading ON wings FOR SELECT USING (NOT is_limited() OR id = ANY (allowed_wings()));
CREATE POLICY adding ON wings FOR INSERT WITH CHECK (NOT is_limited());
CREATE POLICY claiming ON wings FOR UPDATE USING (remote IS NULL) WITH CHECK (true);
CREATE POLICY reading ON records FOR SELECT USING (
    {_MAY_READ} AND (other_wing IS NULL OR other_{_MAY_READ}));
-- A member who loses a wing may still delete what they saved in it.
CREATE POLICY writing ON records USING (saved_by = session_user)
    WITH CHECK (saved_by = session_user AND (kind = 'tombstone' OR {_MAY_READ}));
CREATE POLICY reading ON drawers FOR SELECT USING ({_MAY_READ});
CREATE POLICY writing ON drawers USING (saved_by = session_user)
    WITH CHECK (saved_by = session_user AND {_MAY_READ});
""" + "".join(
    f"""CREATE INDEX ON drawers USING hnsw ((embedding::halfvec({size})) halfvec_cosine_ops)
        WHERE vector_dims(embedding) = {size};"""
    for size in INDEXED_DIMENSIONS
)

MIGRATIONS = (_FIRST,)
