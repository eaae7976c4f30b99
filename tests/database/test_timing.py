"""A slow or stalled server costs the lock only when failover_after says so."""

import time

import pytest

from harness.fronts import ERROR, PYTHON, SHELL
from harness.process import until
from harness.proxies import Relay


def test_a_hiccup_after_a_long_wait(database):
    first = SHELL.hold("job", store=database.url())
    with Relay(database) as network:
        # Patience is 3 s, and the last call after it 0.6 s.
        waiter = PYTHON.start("job", how="handle", store=network.url("failover_after=9"), wait=60)
        until(lambda: network.requests)
        time.sleep(3.5)
        first.finish()
        assert waiter.entered()
        stall = network.stall(1)
        assert waiter.ask("held") == "true"
        stall.join()
        assert (waiter.ask("held"), waiter.finish()) == ("true", 0)


def test_heartbeats_go_on_during_a_wait(database):
    SHELL.hold("job", store=database.url())
    with Relay(database) as network:
        SHELL.start("job", store=network.url("sslmode=disable&failover_after=9"), wait="inf")
        clock = b"UTC_TIMESTAMP" if database.server.scheme == "mysql" else b"clock_timestamp"
        until(lambda: sum(clock in request for request in network.requests) > 5)


def test_a_slow_network_loses_nothing(database):
    """A round trip takes longer than a heartbeat, and a start longer than the holder's patience."""
    with Relay(database, delay=0.4) as network:
        holder = SHELL.hold("job", store=network.url("failover_after=9"))
        time.sleep(1)
        assert (holder.finish(), holder.errors) == (0, "")
    assert SHELL.status("job", store=database.url())["status"] == "complete"


def test_failover_after_says_how_long_a_stall_may_be(database):
    with Relay(database) as network:
        hasty = SHELL.hold("hasty", store=network.url("failover_after=6"))
        patient = SHELL.hold("patient", store=network.url("failover_after=5m"))
        network.flowing.clear()
        assert hasty.wait() == ERROR and "did not answer" in hasty.errors
        network.flowing.set()
        assert (patient.finish(), patient.errors) == (0, "")


@pytest.mark.parametrize("kind", ["mariadb"])
def test_the_server_frees_a_silent_hosts_lock_after_failover_after(database):
    with Relay(database) as network:
        holder = PYTHON.hold("job", how="handle", store=network.url("failover_after=6"))
        network.flowing.clear()
        assert SHELL.runs("job", store=database.url(), wait=25)
        assert holder.ask("held") == "false"
        network.flowing.set()
