"""Every front end has every option, and no mix that means nothing is accepted."""

import os
import re

import pytest

from harness import stage
from harness.checks import assert_error
from harness.fronts import PHP, SHELL, C
from harness.process import run
from harness.scenes import wrapper

TABLE = (stage.ROOT / "core/src/model/options/table.rs").read_text()
OPTIONS = re.findall(r"^    (\w+)\(.* -> ", TABLE, re.MULTILINE)

# For each option, a call that uses it, and what shows that it got to the core.
SIGNS = {
    "store": ({"store": "redis://127.0.0.1"}, "unknown store scheme"),
    "path": ({"path": "~/job.lock"}, 'the path "~/job.lock" starts with a ~'),
    "key": ({"key": "7"}, "key names a lock in a database"),
    "wait": ({"wait": -1}, "zero or more"),
    "fail_open": ({"store": "/dev/null/locks", "fail_open": 1}, "without its lock"),
    "stalled_after": ({"stalled_after": 90}, '"stalled_after":90'),
    "overdue_after": ({"overdue_after": 90}, '"overdue_after":90'),
    "once_per": ({"once_per": 420}, "does not divide a day"),
    "at": ({"at": 1_700_000_000}, "at picks a period"),
    "retry_failed": ({"retry_failed": 1}, "retry_failed needs once_per"),
    "slots": ({"slots": 1001}, "at most 1,000"),
    "shared": ({"shared": 1, "slots": 2}, "slots cannot be used with shared"),
    "record": ({"record": 0, "once_per": 60}, "without a record"),
    "schedule": ({"schedule": "* * *"}, "not a cron expression"),
    "grace": ({"grace": -1}, "zero or more"),
    "zone": ({"zone": "Europe/Atlantis"}, 'no time zone "Europe/Atlantis"'),
}


def test_a_front_end_has_each_option_in_the_cores_table(front, directory):
    assert OPTIONS == list(SIGNS)
    for option, (options, sign) in SIGNS.items():
        errors = front.attempt(option, **{"store": directory, **options}).stderr
        records = [file.read_text() for file in directory.glob(f"{option}.lock")]
        # PHP and Node spell an option in camel case, and the command as its flag.
        errors = re.sub(r"(?<=[a-z])[A-Z]", lambda initial: f"_{initial[0].lower()}", errors)
        errors = re.sub(r"--([\w-]+)", lambda flag: flag[1].replace("-", "_"), errors)
        assert sign in "".join([errors, *records]), option


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"retry_failed": 1}, "--retry-failed needs --once-per"),
        ({"at": 1_700_000_000}, "--at picks a period, so it needs --once-per"),
        ({"once_per": 60, "at": 4_000_000_000}, "--at is 2096"),
        ({"once_per": 60, "slots": 2}, "--once-per cannot be used with --slots"),
        ({"once_per": 60, "path": "once_per"}, "--once-per needs a record"),
        ({"key": "7"}, "--key names a lock"),
    ],
    ids=str,
)
def test_the_command_names_its_own_flags(directory, options, cause):
    assert_error(SHELL.attempt("job", store=directory, spawn={"cwd": directory}, **options), cause)


def test_php_names_its_own_arguments(directory):
    assert_error(PHP.attempt("job", store=directory, retry_failed=1), "retryFailed needs oncePer")


def test_the_cure_for_a_failed_period_is_a_flag(directory):
    period = {"store": directory, "once_per": 60, "at": 1_700_000_000}
    C.hold("job", **period).finish("fail no route")
    line = [*wrapper(**period), "true"]
    assert run(line).stderr.endswith("in the same period, use --retry-failed\n")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"once_per": 60, "slots": 2}, "once_per cannot be used with slots"),
        ({"once_per": 60, "shared": 1}, "once_per cannot be used with shared"),
        ({"slots": 2, "path": "job.lock"}, "slots cannot be used with path"),
        ({"slots": 2, "key": "7"}, "slots cannot be used with key"),
        ({"slots": 0}, "at least 1"),
        ({"schedule": "@daily", "shared": 1}, "schedule needs a record"),
        ({"schedule": "@daily", "record": 0}, "schedule needs a record"),
    ],
    ids=lambda value: "+".join(value) if isinstance(value, dict) else "",
)
def test_a_mix_that_means_nothing(directory, options, cause):
    result = C.attempt("job", store=directory, fail_open=1, spawn={"cwd": directory}, **options)
    assert_error(result, cause)
    assert os.listdir(directory) == []


def test_a_default_that_is_spelled_out_changes_nothing(front, directory):
    defaults = {"fail_open": 0, "retry_failed": 0, "slots": 1, "shared": 0, "record": 1}
    holder = front.hold("job", store=directory, **defaults)
    assert (holder.ask("number"), holder.ask("slot")) == ("1", "1")
    assert not front.runs("job", store=directory, **defaults)
