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
) ENGINE = InnoDB, CHARACTER SET = utf8mb4;

CREATE TABLE IF NOT EXISTS joblock_state (
    name VARBINARY(512) NOT NULL,
    part VARBINARY(16) NOT NULL,
    data MEDIUMBLOB NOT NULL,
    PRIMARY KEY (name, part)
) ENGINE = InnoDB;

CREATE TABLE IF NOT EXISTS joblock_history (
    name      VARBINARY(512) NOT NULL,
    started   DATETIME(3) NOT NULL,
    run       BIGINT NOT NULL,
    status    VARCHAR(16) NOT NULL,
    finished  DATETIME(3),
    host      VARCHAR(255),
    pid       BIGINT,
    exit_code BIGINT,
    error     TEXT,
    skipped   BIGINT NOT NULL,
    PRIMARY KEY (name, started, run)
) ENGINE = InnoDB, CHARACTER SET = utf8mb4;

CREATE TABLE IF NOT EXISTS joblock_log (
    name    VARBINARY(512) NOT NULL,
    started DATETIME(3) NOT NULL,
    run     BIGINT NOT NULL,
    output  MEDIUMBLOB NOT NULL,
    PRIMARY KEY (name, started, run)
) ENGINE = InnoDB;

-- This comes last, so that an upgrade which was cut short is made again by the next start.
-- MySQL has no ADD COLUMN IF NOT EXISTS.
SET @joblock_upgrade = IF(
    EXISTS(SELECT 1 FROM information_schema.columns WHERE table_schema = DATABASE()
        AND table_name = 'joblock_runs' AND column_name = 'slot'),
    'DO 0',
    'ALTER TABLE joblock_runs
        ADD slot BIGINT, ADD job_pid BIGINT, ADD failing_since DATETIME(3), ADD last_failure DATETIME(3),
        ADD stops_within DOUBLE, ADD pid_space VARCHAR(255)');
PREPARE joblock_upgrade FROM @joblock_upgrade;
EXECUTE joblock_upgrade;
