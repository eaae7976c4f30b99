"""What side files carry along, and where there are none."""

import json
import shutil

from harness import stage
from harness.files import record
from harness.fronts import BUSY, SHELL, C

FIXTURE = stage.ROOT / "tests/fixtures/v1-side"
UTC = {"env": {"TZ": "UTC"}}


def test_keys_of_a_later_release_are_carried_along(directory):
    shutil.copytree(FIXTURE, directory, dirs_exist_ok=True)
    (directory / "backup.lock.pause").unlink()
    names = ["backup.lock", "backup.lock.tally", "backup.lock.period"]
    for file in (directory / name for name in names):
        file.write_text(file.read_text().replace("}\n", ',"later":[7]}\n'))

    holder = SHELL.hold("backup", store=directory, once_per="1d", spawn=UTC)
    assert C.attempt("backup", store=directory).returncode == BUSY
    assert holder.finish() == 0
    assert record(directory, "backup")["run"] == 5
    assert [json.loads((directory / name).read_text())["later"] for name in names] == [[7]] * 3


def test_a_file_that_is_only_locked_has_no_side_files(directory):
    (directory / "composer.lock").write_text('{"packages": []}')
    for name, options in [
        ("job", {"path": directory / "data"}),
        ("composer", {"store": directory}),
        ("order", {"store": directory, "record": 0}),
    ]:
        holder = SHELL.hold(name, **options)
        assert not C.runs(name, **options)
        assert holder.finish("exit 1") == 1
    assert {file.name for file in directory.iterdir()} == {"composer.lock", "data", "order.lock"}
