-- The tables stay as they are. Their documents gain fields and kinds of event, which an older release must not touch.

-- An agent that gives no token speaks for its one live run.
CREATE INDEX IF NOT EXISTS runs_unseated ON runs (actor) WHERE seated = 0;

-- What a search looks in: the title, the command as JSON, and the body.
CREATE OR REPLACE FUNCTION searched(title text, doc text, body text) RETURNS text IMMUTABLE PARALLEL SAFE LANGUAGE sql AS $$
    SELECT lower(title || ' ' || coalesce(substring(doc COLLATE "C" FROM '"command":\[(?:"(?:[^"\\]|\\.)*",?)*'), '') || ' ' || body)
$$;

-- Without pg_trgm, or the right to add it, a search reads the tasks instead.
DO $$ BEGIN
    CREATE EXTENSION IF NOT EXISTS pg_trgm SCHEMA drover;
    EXECUTE format(
        'CREATE INDEX IF NOT EXISTS specs_searched ON specs USING gin (searched(title, doc, body) %s.gin_trgm_ops)
         WITH (gin_pending_list_limit = 256)',
        (SELECT extnamespace::regnamespace FROM pg_extension WHERE extname = 'pg_trgm'));
EXCEPTION WHEN insufficient_privilege OR undefined_file OR feature_not_supported THEN
END $$;
