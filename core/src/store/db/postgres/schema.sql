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
);

CREATE TABLE IF NOT EXISTS joblock_state (
    name text NOT NULL,
    part text NOT NULL,
    data bytea NOT NULL,
    PRIMARY KEY (name, part)
);

CREATE TABLE IF NOT EXISTS joblock_history (
    name      text NOT NULL,
    started   timestamptz NOT NULL,
    run       bigint NOT NULL,
    status    text NOT NULL,
    finished  timestamptz,
    host      text,
    pid       bigint,
    exit_code bigint,
    error     text,
    skipped   bigint NOT NULL,
    PRIMARY KEY (name, started, run)
);

CREATE TABLE IF NOT EXISTS joblock_log (
    name    text NOT NULL,
    started timestamptz NOT NULL,
    run     bigint NOT NULL,
    output  bytea NOT NULL,
    PRIMARY KEY (name, started, run)
);

-- This comes last, so that an upgrade which was cut short is made again by the next start.
ALTER TABLE joblock_runs
    ADD COLUMN IF NOT EXISTS slot          bigint,
    ADD COLUMN IF NOT EXISTS job_pid       bigint,
    ADD COLUMN IF NOT EXISTS failing_since timestamptz,
    ADD COLUMN IF NOT EXISTS last_failure  timestamptz,
    ADD COLUMN IF NOT EXISTS stops_within  double precision,
    ADD COLUMN IF NOT EXISTS pid_space     text;
