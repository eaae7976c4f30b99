"""A store with the data that 0.2 left in it. tests/fixtures/0.2/README.md describes the jobs."""

from __future__ import annotations

import json
import re
import subprocess
from datetime import date, datetime, timedelta, timezone
from pathlib import Path
from typing import Any

from harness import stage
from harness.process import PATIENCE
from harness.servers import Database

FIXTURES = stage.ROOT / "tests/fixtures/0.2"
MADE_ON = date(2026, 12, 29)
SHIFT = datetime.now(timezone.utc).date() - timedelta(days=1) - MADE_ON

# A key in MySQL depends on the name of the database.
RENAME_KEYS = """
    UPDATE joblock_runs
    SET lock_key = CONCAT('joblock:', LEFT(SHA2(CONCAT(DATABASE(), 0x00, name), 256), 56))
    WHERE lock_key LIKE 'joblock:%'
"""


def as_of_yesterday(file: Path) -> str:
    """Output and pauses expire, so every date is moved as if the jobs had run yesterday."""

    def move(day: re.Match[str]) -> str:
        return str(date.fromisoformat(day[0]) + SHIFT)

    return re.sub(r"\d{4}-\d\d-\d\d", move, file.read_text())


class OldStore:
    """Fills an empty directory or database. `store` is the value for that option.

    `answers` has what 0.2 said of each job: its `status`, its `history`, and the `log` of each run.
    """

    def __init__(self, place: Path | Database) -> None:
        self.place = place
        self.store = place if isinstance(place, Path) else place.url()
        # In a database, the run after a crash on another host waits for part of this time.
        self.hasty_store = place if isinstance(place, Path) else place.url("failover_after=9")
        self.fixture = FIXTURES / ("file" if isinstance(place, Path) else place.server.scheme)
        lines = as_of_yesterday(self.fixture / "answers.jsonl").splitlines()
        self.answers: dict[str, Any] = {it["status"]["name"]: it for it in map(json.loads, lines)}
        self._load("store")

    def add_pause_of_all(self) -> None:
        self._load("pause")

    def assert_output_is_kept(self, name: str, run: str) -> None:
        flags = [] if run == "latest" else ["--run", run]
        line = [stage.command(), "log", name, "--store", self.store, *flags]
        printed = subprocess.run(line, capture_output=True, timeout=PATIENCE).stdout
        assert printed.decode(errors="surrogateescape") == self.answers[name]["log"][run]

    def _load(self, part: str) -> None:
        if isinstance(self.place, Path):
            for file in (self.fixture / part).iterdir():
                copy = self.place / file.name
                copy.write_text(as_of_yesterday(file))
                copy.chmod(0o600 if file.suffix == ".output" else 0o644)
            return
        statements = as_of_yesterday(self.fixture / f"{part}.sql")
        if self.place.server.scheme == "postgres":
            self.place.sql(f"SET ROLE {self.place.name}; {statements}")
        else:
            self.place.sql(statements + RENAME_KEYS)
