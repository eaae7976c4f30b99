"""Who can read a run's error."""

import shutil

import pytest

from harness import stage
from harness.files import public_record
from harness.fronts import SHELL, C, joblock
from harness.process import run
from harness.system import NOBODY, as_user

OUTSIDER = as_user(NOBODY)


def fail(directory, text, *flags, **how):
    line = f"echo 'error: {text}' >&2; exit 3"
    words = ["run", "job", "--store", directory, "--keep-output", *flags, "--", "sh", "-c", line]
    assert joblock(*words, **how).returncode == 3


def public_text(directory):
    return "".join(file.read_text() for file in directory.iterdir() if file.stat().st_mode & 0o004)


def errors(directory, **how):
    runs = C.history("job", store=directory, **how)
    return [C.status("job", store=directory, **how).get("error"), *(it.get("error") for it in runs)]


def test_no_library_leaves_a_message_where_others_can_read_it(library, directory):
    holder = library.hold("job", how="handle", store=directory, spawn={"umask": 0})
    holder.finish("fail token s3cret")
    assert "s3cret" not in public_text(directory)
    assert errors(directory) == ["token s3cret"] * 2


def test_a_daemons_failure_is_hidden_too(directory):
    holder = C.hold("job", how="single_instance", store=directory)
    assert holder.ask("fail token s3cret") == "ok"
    assert "s3cret" not in public_text(directory)
    holder.finish()
    assert errors(directory)[0] == "token s3cret"


def test_others_see_the_class(directory):
    work = "lambda: subprocess.run(['false', '--password=s3cret'], check=True)"
    code = f"import joblock, subprocess; joblock.with_lock('job', {work}, store='{directory}')"
    run([*stage.python(), "-c", code])
    assert public_record(directory)["error"].endswith("CalledProcessError")
    assert "s3cret" in errors(directory)[0] and "s3cret" not in public_text(directory)


@pytest.mark.root
def test_each_run_keeps_its_own_error_for_those_who_may_write(directory):
    for text in ("first", "second"):
        fail(directory, text)
    holder = SHELL.hold("job", store=directory)
    second, first = (f"exit code 3: error: {text}" for text in ("second", "first"))
    assert errors(directory) == [second, second, first]
    assert errors(directory, spawn=OUTSIDER) == ["exit code 3"] * 3
    holder.finish("exit 3")
    assert errors(directory) == ["exit code 3", "exit code 3", second, first]


@pytest.mark.root
@pytest.mark.parametrize("mode", [0o750, 0o775])
def test_the_stores_group_reads_it(directory, mode):
    run(["chgrp", 4242, directory])
    directory.chmod(mode)
    fail(directory, "s3cret")
    assert "s3cret" in errors(directory, spawn=as_user(NOBODY, [4242]))[0]
    assert run(["grep", "-rs", "s3cret", directory], **OUTSIDER).stdout == ""


def test_a_closed_store_keeps_the_error_in_the_record(directory):
    directory.chmod(0o700)
    fail(directory, "s3cret")
    assert "s3cret" in public_record(directory)["error"]


def test_forget_drops_the_errors_and_their_copies(directory):
    fail(directory, "s3cret")
    # One is what a kill leaves in mid-pruning, and the other is an earlier user's.
    for copy in ("new", "old"):
        shutil.copy(directory / "job.lock.output", directory / f"job.lock.output.{copy}")
    joblock("forget", "job", "--store", directory)
    assert [file.name for file in directory.iterdir()] == ["job.lock"]


def test_forget_leaves_what_a_person_has_put_there(directory):
    fail(directory, "s3cret")
    shutil.copy(directory / "job.lock.history", directory / "job.lock.history.old")
    for copy in ("new", "old"):
        (directory / f"job.lock.output.{copy}").write_text("mine\n")
    joblock("forget", "job", "--store", directory)
    left = sorted(file.name for file in directory.glob("job.lock.*"))
    assert left == ["job.lock.history.old", "job.lock.output.new", "job.lock.output.old"]


@pytest.mark.root
def test_forget_drops_the_output_of_an_earlier_user(directory):
    for user in (61001, 61002):
        run(["chown", user, directory, *directory.glob("job.lock")])
        fail(directory, "s3cret", **as_user(user))
    assert (directory / "job.lock.output.old").exists()
    joblock("forget", "job", "--store", directory, **as_user(61002))
    assert [file.name for file in directory.iterdir()] == ["job.lock"]
