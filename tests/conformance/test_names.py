"""Names, and where their locks are."""

import os

from harness.files import mark, mark_offset
from harness.fronts import SHELL

AWKWARD = ["a/b", "a_b", "отчет", "архив", "../up"]


def test_awkward_names_are_separate_locks(front, store):
    names = [*AWKWARD, "я" * 255 + "a", "я" * 255 + "bc", 'it\'s "quoted"; --']
    for name in names:
        front.hold(name, store=store)
    assert not any(SHELL.runs(name, store=store) for name in names)
    assert [status["name"] for status in front.statuses(store=store)] == sorted(names)


def test_awkward_names_stay_inside_the_store(front, directory, scratch):
    assert all(front.runs(name, store=directory) for name in AWKWARD)
    assert os.listdir(scratch) == ["store"]
    assert sorted(file.name for file in directory.glob("*.lock")) == [
        "%2E.%2Fup.lock",
        "%D0%B0%D1%80%D1%85%D0%B8%D0%B2.lock",
        "%D0%BE%D1%82%D1%87%D0%B5%D1%82.lock",
        "a%2Fb.lock",
        "a_b.lock",
    ]


def test_taking_creates_the_directory_and_reading_does_not(front, scratch):
    store = scratch / "new" / "каталог"
    assert front.status("job", store=store)["status"] == "never"
    assert front.statuses(store=store) == []
    assert os.listdir(scratch) == []
    assert front.runs("job", store=store)
    assert {name.partition(".lock")[0] for name in os.listdir(store)} == {"job"}


def test_every_spelling_of_a_store_is_the_same_store(front, directory, scratch):
    (scratch / "link").symlink_to(directory)
    front.hold("job", store="store", spawn={"cwd": scratch})
    for spelling in (f"{directory}/", scratch / "link", f"{directory}/../store"):
        assert not front.runs("job", store=spelling)


def test_the_mark_is_where_every_release_expects_it(front, directory):
    holder = front.hold("a/b", store=directory)
    assert mark(directory) == (mark_offset("a%2Fb.lock"), 2)
    holder.finish()
    assert mark(directory) is None
