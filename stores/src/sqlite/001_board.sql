-- A `doc` is the JSON of the Rust type. The other columns repeat what queries need of it.
-- Hot tables have few indexes, most of them partial, because each one costs a page in every commit.
-- Ids follow the highest in their table, or the highest that was deleted, which is kept on the shelf of counters.
-- The newest event is never deleted.

CREATE TABLE tasks (
    id       INTEGER PRIMARY KEY,
    state    TEXT NOT NULL,
    queue    TEXT,
    priority INTEGER NOT NULL,
    due_at   INTEGER,
    archived INTEGER NOT NULL,
    doc      TEXT NOT NULL
) STRICT;
CREATE INDEX tasks_queued ON tasks (queue, priority DESC, id) WHERE queue IS NOT NULL;
CREATE INDEX tasks_due ON tasks (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX tasks_not_done ON tasks (state) WHERE state <> 'done';

-- The body comes last, so that reading the rest never touches its overflow pages.
CREATE TABLE specs (
    task INTEGER PRIMARY KEY,
    doc  TEXT NOT NULL,
    body TEXT NOT NULL
) STRICT;

CREATE TABLE links (
    task         INTEGER NOT NULL,
    prerequisite INTEGER NOT NULL,
    PRIMARY KEY (task, prerequisite)
) STRICT, WITHOUT ROWID;
CREATE INDEX links_forward ON links (prerequisite, task);

-- How many tasks that are not archived have each state and queue ('' for none).
CREATE TABLE census (
    state TEXT NOT NULL,
    queue TEXT NOT NULL,
    tasks INTEGER NOT NULL,
    PRIMARY KEY (state, queue)
) STRICT, WITHOUT ROWID;

CREATE TRIGGER census_insert AFTER INSERT ON tasks WHEN NOT new.archived BEGIN
    INSERT INTO census VALUES (new.state, coalesce(new.queue, ''), 1) ON CONFLICT DO UPDATE SET tasks = tasks + 1;
END;

CREATE TRIGGER census_update AFTER UPDATE ON tasks
WHEN old.state <> new.state OR old.queue IS NOT new.queue OR old.archived <> new.archived BEGIN
    DELETE FROM census WHERE state = old.state AND queue = coalesce(old.queue, '') AND tasks = 1 AND NOT old.archived;
    UPDATE census SET tasks = tasks - 1 WHERE state = old.state AND queue = coalesce(old.queue, '') AND NOT old.archived;
    INSERT INTO census SELECT new.state, coalesce(new.queue, ''), 1 WHERE NOT new.archived
        ON CONFLICT DO UPDATE SET tasks = tasks + 1;
END;

-- `seated` is NULL once the run is closed; until then 1 if it has a seat, 2 if it wants one back, and else 0.
CREATE TABLE runs (
    id     INTEGER PRIMARY KEY,
    task   INTEGER NOT NULL,
    actor  TEXT NOT NULL,
    host   INTEGER,
    seated INTEGER,
    due_at INTEGER,
    doc    TEXT NOT NULL
) STRICT;
CREATE INDEX runs_of_task ON runs (task);
CREATE INDEX runs_open ON runs (seated, host, actor, due_at) WHERE seated IS NOT NULL;

CREATE TABLE events (
    seq    INTEGER PRIMARY KEY,
    at     INTEGER NOT NULL,
    actor  TEXT NOT NULL,
    task   INTEGER,
    run    INTEGER,
    worker TEXT,
    doc    TEXT NOT NULL
) STRICT;
CREATE INDEX events_of_task ON events (task) WHERE task IS NOT NULL;

-- `daemons` is 1 on the shelves whose due times only a daemon acts on.
CREATE TABLE records (
    shelf   TEXT NOT NULL,
    key     TEXT NOT NULL,
    grp     TEXT,
    due_at  INTEGER,
    daemons INTEGER NOT NULL,
    doc     TEXT NOT NULL,
    PRIMARY KEY (shelf, key)
) STRICT;
CREATE INDEX records_grouped ON records (shelf, grp, key) WHERE grp IS NOT NULL;
CREATE INDEX records_due ON records (daemons, due_at, key) WHERE due_at IS NOT NULL;
