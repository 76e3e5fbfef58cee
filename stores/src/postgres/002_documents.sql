-- The tables stay as they are. Their documents gain fields and kinds of event, which an older release must not touch.

-- An agent that gives no token speaks for its one live run.
CREATE INDEX IF NOT EXISTS runs_unseated ON runs (actor) WHERE seated = 0;
