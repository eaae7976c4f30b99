CREATE TABLE IF NOT EXISTS joblock_runs (
    name          VARBINARY(512) PRIMARY KEY,
    joblock       BIGINT,
    status        VARCHAR(16) NOT NULL,
    pid           BIGINT,
    host          VARCHAR(255),
    run           BIGINT NOT NULL,
    started       DATETIME(3),
    finished      DATETIME(3),
    error         TEXT,
    exit_code     BIGINT,
    failures      BIGINT NOT NULL,
    last_success  DATETIME(3),
    first_started DATETIME(3),
    stalled_after DOUBLE,
    overdue_after DOUBLE,
    lock_key      VARCHAR(64) NOT NULL,
    lock_session  BIGINT NOT NULL
) ENGINE = InnoDB, CHARACTER SET = utf8mb4
