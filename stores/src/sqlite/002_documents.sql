-- The tables of format 1 stay as they are. Their documents gain fields and kinds of event, which an older release must not touch.

-- An agent that gives no token speaks for its one live run.
CREATE INDEX IF NOT EXISTS runs_unseated ON runs (actor) WHERE seated = 0;

-- The latest few hundred queues that got their first task, and profiles whose standing was written.
CREATE TABLE IF NOT EXISTS changes (
    id      INTEGER PRIMARY KEY,
    queue   TEXT,
    profile TEXT
) STRICT;
CREATE TRIGGER IF NOT EXISTS queue_began AFTER INSERT ON census WHEN new.queue <> '' BEGIN
    INSERT INTO changes VALUES (NULL, new.queue, NULL);
    DELETE FROM changes WHERE id <= (last_insert_rowid() & ~255) - 256;
END;

-- The trigrams of the text of each task up to `searchable.last`, by its id. See text_index.rs.
CREATE VIRTUAL TABLE IF NOT EXISTS trigrams USING fts5 (
    text, content = '', contentless_delete = 1, detail = none, tokenize = 'trigram case_sensitive 1'
);
CREATE TABLE IF NOT EXISTS searchable AS SELECT 0 AS last;

-- The dashboard looks back for failures and refusals, which are rare. An event's document starts with its kind.
CREATE INDEX IF NOT EXISTS events_of_trouble ON events (seq)
WHERE substr(doc, 10, 6) IN ('failed', 'expire', 'reject', 'run_bl', 'networ');
