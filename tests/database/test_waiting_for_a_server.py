"""A `wait` also outwaits a database that is down."""

import pytest

from harness.checks import assert_error
from harness.fronts import C
from harness.process import free_port, until
from harness.servers import SERVERS


@pytest.mark.parametrize("kind", SERVERS)
def test_waiters_run_once_the_server_is_back(kind):
    with SERVERS[kind]() as server:
        database = server.new_database()
        store = database.url()
        holder = C.hold("job", store=store, record=0)
        early = C.start("job", store=store, wait=60)
        until(lambda: len(database.sessions()) == 2)
        server.stop()
        holder.kill()
        late = C.start("other", store=store, wait=60)
        server.start()
        for waiter in (early, late):
            assert (waiter.entered(), waiter.finish(), waiter.errors) == (True, 0, "")


def test_a_wait_that_is_over_gives_the_error(front):
    store = f"postgres://me@127.0.0.1:{free_port()}/jobs"
    assert_error(front.attempt("job", store=store, wait=0.3), "refused")


@pytest.mark.parametrize("kind", SERVERS)
def test_a_wrong_password_is_not_waited_for(new_database, kind):
    store = new_database(kind).url(password="wrong")
    assert_error(C.attempt("job", store=store, wait="inf"), "password")
