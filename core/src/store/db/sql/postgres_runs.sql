CREATE TABLE IF NOT EXISTS joblock_runs (
    name          text PRIMARY KEY,
    joblock       bigint,
    status        text NOT NULL,
    pid           bigint,
    host          text,
    run           bigint NOT NULL,
    started       timestamptz,
    finished      timestamptz,
    error         text,
    exit_code     bigint,
    failures      bigint NOT NULL,
    last_success  timestamptz,
    first_started timestamptz,
    stalled_after double precision,
    overdue_after double precision,
    lock_key      text NOT NULL,
    lock_session  bigint NOT NULL
)
