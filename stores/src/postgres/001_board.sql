-- A `doc` is the JSON of the Rust type. The other columns repeat what queries need of it.
--
-- Plans are made once for a connection, perhaps while the tables are empty and every index looks as good as
-- any other. So no index may be able to stand in for another: each is partial, or has columns of its own.
--
-- Hot tables are vacuumed after so many changes whatever their size, since the dead entries of a queue
-- gather just where the next read begins.

CREATE TABLE board_format (
    version integer NOT NULL
);
INSERT INTO board_format VALUES (0);

-- `queue` is a digest, since a queue may be longer than an index entry can be.
CREATE TABLE tasks (
    id       bigint PRIMARY KEY,
    due_at   bigint,
    priority integer NOT NULL,
    archived boolean NOT NULL,
    state    text COLLATE "C" NOT NULL,
    queue    bytea,
    worker   text COLLATE "C",
    doc      text NOT NULL
) WITH (fillfactor = 90, autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 5000);
CREATE INDEX tasks_queued ON tasks (queue, priority DESC, id) WHERE queue IS NOT NULL;
CREATE INDEX tasks_due ON tasks (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX tasks_not_done ON tasks (state, id) WHERE state <> 'done';

-- The title and the body have U+0000 to U+0003 escaped. The labels are JSON strings, one to a line.
CREATE TABLE specs (
    task     bigint PRIMARY KEY,
    profile  text COLLATE "C",
    schedule text COLLATE "C",
    labels   text COLLATE "C" NOT NULL,
    title    text COLLATE "C" NOT NULL,
    doc      text NOT NULL,
    body     text COLLATE "C" NOT NULL
);

CREATE TABLE links (
    task         bigint NOT NULL,
    prerequisite bigint NOT NULL
);
CREATE INDEX links_back ON links (task);
CREATE INDEX links_forward ON links (prerequisite);

-- How many tasks that are not archived have each state and queue ('' for none).
CREATE TABLE census (
    tasks  bigint NOT NULL,
    state  text COLLATE "C" NOT NULL,
    digest bytea NOT NULL,
    queue  text NOT NULL,
    PRIMARY KEY (state, digest)
) WITH (fillfactor = 20, autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 500);

-- `seated` is NULL once the run is closed; until then 1 if it has a seat, 2 if it wants one back, and else 0.
-- `host` is where its seat is, or '' if it has none.
CREATE TABLE runs (
    id     bigint PRIMARY KEY,
    task   bigint NOT NULL,
    due_at bigint,
    seated smallint,
    host   text COLLATE "C" NOT NULL,
    actor  text COLLATE "C" NOT NULL,
    doc    text NOT NULL
) WITH (fillfactor = 85, autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 5000);
CREATE INDEX runs_of_task ON runs (task);
CREATE INDEX runs_open ON runs (seated, host, due_at, id) WHERE seated IS NOT NULL;

-- How many runs have a seat.
CREATE TABLE seats (
    runs  bigint NOT NULL,
    host  text COLLATE "C" NOT NULL,
    actor text COLLATE "C" NOT NULL,
    PRIMARY KEY (host, actor)
) WITH (fillfactor = 20, autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 500);

-- `seq` is given out under the writers' lock, so events commit in its order. The newest is never deleted.
CREATE TABLE events (
    seq    bigint PRIMARY KEY,
    at     bigint NOT NULL,
    task   bigint,
    run    bigint,
    actor  text NOT NULL,
    worker text,
    doc    text NOT NULL
);
CREATE INDEX events_of_task ON events (task, seq) WHERE task IS NOT NULL;

-- The key is `prefix || rest`, and `digest` is that of a `rest` that is not empty. `grouped` is a digest of
-- the shelf and the group. `daemons` is true on the shelves whose due times only a daemon acts on.
CREATE TABLE records (
    due_at  bigint,
    daemons boolean NOT NULL,
    shelf   text COLLATE "C" NOT NULL,
    prefix  bytea NOT NULL,
    digest  bytea NOT NULL,
    grouped bytea,
    rest    bytea NOT NULL,
    grp     bytea,
    doc     text NOT NULL,
    PRIMARY KEY (shelf, prefix, digest)
) WITH (fillfactor = 80, autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 2000);
CREATE INDEX records_grouped ON records (grouped) WHERE grouped IS NOT NULL;
CREATE INDEX records_due ON records (daemons, due_at, prefix) WHERE due_at IS NOT NULL;

-- The last hour's commits, each with a random key, by which a writer that lost its connection learns whether it committed.
CREATE TABLE commits (
    number bigint PRIMARY KEY,
    at     timestamptz NOT NULL,
    key    bytea NOT NULL
);
