"""The SQL that docs/stores.md tells an administrator to run."""

import re

from harness import stage

HEADINGS = {"mysql": "MySQL and MariaDB", "postgres": "PostgreSQL", "monitor": "A monitor"}


def documented_sql(block, user):
    """One block of it, for this user. Its tables must be the ones that joblock creates."""
    manual = (stage.ROOT / "docs/stores.md").read_text()
    (sql,) = re.findall(f"```sql\n-- {HEADINGS[block]}\n(.*?)```", manual, re.DOTALL)
    for file in (stage.ROOT / "core/src/store/db/sql").glob(f"{block}_*.sql"):
        table = file.read_text().strip()
        assert table in sql and table.replace("joblock_state", "joblock_output") in sql
    return re.sub(r"TO (app|monitor);", f"TO {user};", sql)
