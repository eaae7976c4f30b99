"""Lock files that earlier releases wrote open whole, and their history goes on."""

import json
import shutil

from harness import stage

FIXTURES = stage.ROOT / "tests/fixtures"


def test_version_1(front, directory):
    shutil.copytree(FIXTURES / "v1", directory, dirs_exist_ok=True)
    stored = {
        record["name"]: record
        for record in (json.loads(file.read_bytes()) for file in directory.iterdir())
    }
    states = {"backup": "failed", "sync": "complete", "отчет/1": "crashed"}
    assert stored.keys() == states.keys()

    for name, old in stored.items():
        status = front.status(name, store=directory)
        assert status.items() >= {**old, "status": states[name]}.items()

        assert front.hold(name, store=directory).finish("exit 1") == 1
        new = front.status(name, store=directory)
        assert new["run"] == old["run"] + 1
        assert new["failures"] == old["failures"] + 1 + (states[name] == "crashed")
        assert new.get("last_success") == old.get("last_success")
