"""/etc/joblock/store gives a host one store. Each program here has an /etc of its own."""

import pytest

from harness.checks import assert_error
from harness.fronts import SHELL, C
from harness.system import NOBODY

pytestmark = pytest.mark.root


@pytest.fixture
def file(scratch):
    (scratch / "etc/joblock").mkdir(parents=True)
    return scratch / "etc/joblock/store"


@pytest.fixture
def on_the_host(file, scratch):
    overlay = f'mount -t overlay -o lowerdir={scratch}/etc:/etc overlay /etc && exec "$@"'
    return ["unshare", "--mount", "--propagation=private", "sh", "-c", overlay, "-"]


@pytest.mark.parametrize("unset", [{}, {"JOBLOCK_STORE": ""}], ids=["unset", "empty"])
def test_every_front_end_reads_it(front, directory, file, on_the_host, unset):
    file.write_text(f"{directory}\n")
    holder = front.hold("job", prefix=on_the_host, spawn={"env": unset})
    assert not C.runs("job", store=directory)
    assert front.status("job", prefix=on_the_host)["pid"] == holder.pid


def test_however_it_was_saved(store, file, on_the_host):
    file.write_bytes(f"\ufeff# Ours.\r\n\r\n {store} \r\n".encode())
    C.hold("job", prefix=on_the_host)
    assert not C.runs("job", store=store)


def test_whatever_names_a_place_outranks_it(directory, file, on_the_host):
    file.write_text("not a store")
    C.hold("job", store=directory)
    assert not C.runs("job", prefix=on_the_host, store=directory)
    assert not C.runs("job", prefix=on_the_host, path=directory / "job.lock")
    assert not C.runs("job", prefix=on_the_host, spawn={"env": {"JOBLOCK_STORE": directory}})


def test_anything_but_one_store_is_an_error(file, on_the_host):
    file.write_text("JOBLOCK_STORE=mysql://me:s3cret@db/x")
    assert_error(SHELL.attempt("job", prefix=on_the_host), "/etc/joblock/store", "one line")


def test_one_that_cannot_be_read_is_an_error(front, directory, file, on_the_host):
    file.write_text(f"{directory}\n")
    file.chmod(0o600)
    guest = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
    result = front.attempt("job", prefix=[*on_the_host, *guest], spawn={"cwd": "/"})
    assert_error(result, "/etc/joblock/store", "Permission denied")
