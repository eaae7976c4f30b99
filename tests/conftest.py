import contextlib
import functools
import os
import pwd
import shutil
import signal
from pathlib import Path

import pytest

from harness import fronts, process, stage
from harness.servers import SERVERS
from harness.stored import OldStore

QUICK_DIRECTORIES = {"command", "conformance", "monitoring", "node", "php", "python"}
# No binding has code for a store, so one library stands for all of them in a database. The command
# is tested there too, because it has to end its job when the lock is lost.
IN_DATABASES = [fronts.RUST, fronts.SHELL]


def pytest_addoption(parser):
    parser.addoption("--long", action="store_true", help="run the torture tests at full length")
    parser.addoption("--quick", action="store_true", help="run only what `make check` does")
    parser.addoption("--stale", action="store_true", help="test dist/ although it is out of date")


def pytest_configure():
    # Under `nohup` or `&` these are ignored, which children would inherit. A handler they do not.
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


def pytest_report_header():
    return None if stage.npm_tarball() else "Node is left out, since `make node` has not been run"


def pytest_sessionstart(session):
    config = session.config
    is_worker = hasattr(config, "workerinput")
    if is_worker or config.getoption("--stale") or config.pluginmanager.has_plugin("windows.wine"):
        return
    if not stage.is_fresh():
        cure = "run `make build PROFILE=dev`, or give --stale to test it anyway"
        raise pytest.UsageError(f"dist/ is missing or older than the sources: {cure}")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    def deselect(is_unwanted):
        config.hook.pytest_deselected(items=[item for item in items if is_unwanted(item)])
        items[:] = [item for item in items if not is_unwanted(item)]

    # A test that names its own front ends, or a case that is asked for by its id, is left alone.
    with_rust = {item.function for item in items if fronts.RUST in fronts_of(item)}
    deselect(lambda item: item.function in with_rust and is_one_more_language(item))
    if config.getoption("--quick"):
        deselect(lambda item: not is_quick(item))


def parameters_of(item):
    return item.callspec.params if hasattr(item, "callspec") else {}


def fronts_of(item):
    return [value for value in parameters_of(item).values() if isinstance(value, fronts.Front)]


def is_one_more_language(item):
    """Whether a case only repeats in another language what is already tested in a database."""
    parameters = parameters_of(item)
    kinds = [parameters.get(fixture) for fixture in ("store", "old_store", "kind")]
    if not any(server in kinds for server in SERVERS):
        return False
    wanted = item.get_closest_marker("every_language")
    if wanted and wanted.kwargs.items() <= parameters.items():
        return False
    return any(front not in IN_DATABASES for front in fronts_of(item))


def is_quick(item):
    """Whether a test is of the product's own behaviour on a directory, and is not marked slow."""
    if item.path.parent.name not in QUICK_DIRECTORIES or item.get_closest_marker("slow"):
        return False
    return parameters_of(item).get("store") == "file" or "server_of" not in item.fixturenames


def pytest_runtest_setup(item):
    if item.get_closest_marker("root") and os.geteuid() != 0:
        pytest.skip("needs root")


@pytest.fixture(scope="session", autouse=True)
def no_default_store_is_created():
    """A test of the default store belongs on a `Host` of its own."""
    home = Path(pwd.getpwuid(os.geteuid()).pw_dir)
    stores = [Path("/var/lib/joblock"), home / ".local/state/joblock"]
    missing = [store for store in stores if not store.exists()]
    yield
    assert not [store for store in missing if store.exists()], "a test has named no store"


@pytest.fixture(autouse=True)
def scratch():
    """A directory of the test's own. The test's processes are ended before it is removed."""
    directory = stage.open_directory()
    with process.ending_all_started():
        yield directory
    # A hook is in a process group of its own, so it may still be writing here.
    process.until(lambda: shutil.rmtree(directory, ignore_errors=True) or not directory.exists())


@pytest.fixture
def directory(scratch):
    """An empty file store."""
    (scratch / "store").mkdir()
    return scratch / "store"


@pytest.fixture(scope="session")
def server_of():
    """The server of each kind that the tests share. It is started when it is first needed."""
    with contextlib.ExitStack() as running:
        yield functools.cache(lambda kind: running.enter_context(SERVERS[kind]()))


@pytest.fixture
def new_database(server_of):
    """Makes empty databases, which are dropped once the test's processes have ended."""
    made = []

    def make(kind):
        made.append(server_of(kind).new_database())
        return made[-1]

    with process.ending_all_started():
        yield make
    for database in made:
        database.drop()


@pytest.fixture(params=["file", *SERVERS])
def store(request, new_database):
    """An empty store, for the scenarios that hold in every kind of store."""
    if request.param == "file":
        return request.getfixturevalue("directory")
    return new_database(request.param).url()


@pytest.fixture(params=["file", *SERVERS])
def old_store(request, new_database):
    """Each kind of store, with what 0.2 left in it."""
    if request.param == "file":
        return OldStore(request.getfixturevalue("directory"))
    return OldStore(new_database(request.param))


@pytest.fixture(params=fronts.FRONTS, ids=repr)
def front(request):
    return request.param


@pytest.fixture(params=fronts.FRONTS, ids=repr)
def other(request):
    """A second front end, to make every ordered pair."""
    return request.param


@pytest.fixture(params=fronts.LIBRARIES, ids=repr)
def library(request):
    return request.param


@pytest.fixture(params=["with_lock", "handle", "single_instance"])
def how(request):
    """Each way that a library has of taking a lock."""
    return request.param
