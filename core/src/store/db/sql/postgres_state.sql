CREATE TABLE IF NOT EXISTS joblock_state (
    name text NOT NULL,
    part text NOT NULL,
    data bytea NOT NULL,
    PRIMARY KEY (name, part)
)
