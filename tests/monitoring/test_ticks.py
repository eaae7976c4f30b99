"""A schedule's ticks, beside those of cronsim, which follows Debian's cron."""

import json
import random
from datetime import datetime, timedelta, timezone
from zoneinfo import ZoneInfo

from cronsim import CronSim

from harness.clock import at
from harness.fronts import joblock

# Each with the UTC times at which its clocks change in 2026.
ZONES = {
    "Europe/Berlin": ["03-29T01:00", "10-25T01:00"],
    "America/New_York": ["03-08T07:00", "11-01T06:00"],
    "America/Santiago": ["04-05T03:00"],  # cronsim is an hour out on a day with no midnight.
    "Asia/Kolkata": ["02-28T18:30", "12-31T18:30"],
}
FIELDS = [
    ["*", "0", "30", "*/7", "5,35", "10-50/20"],
    ["*", "*", "0", "1", "2", "2", "23", "*/2", "1-3", "0,2"],
    ["*", "*", "*", "*", "1", "29", "*/2", "5-8,25"],
    ["*", "*", "*", "*/2", "MAR,OCT", "3-11"],
    ["*", "*", "*", "0", "7", "MON-FRI", "*/2", "SAT,SUN"],
]


def next_tick(line, zone, now):
    ticks = (tick.astimezone(timezone.utc) for tick in CronSim(line, now.astimezone(zone)))
    # In an hour that is repeated, it may begin with a tick that is past.
    return next(tick for tick in ticks if tick > now)


def test_the_next_tick_is_cronsims(directory):
    draw, schedules = random.Random(1), {}
    for number in range(200):
        line, zone = " ".join(map(draw.choice, FIELDS)), draw.choice(list(ZONES))
        flags = ["--store", directory, "--schedule", line, "--zone", zone]
        assert joblock("declare", str(number), *flags).returncode == 0
        schedules[str(number)] = (line, ZoneInfo(zone))

    changes = [datetime.fromisoformat(f"2026-{time}") for each in ZONES.values() for time in each]
    moments = [time + timedelta(minutes=n + 0.25) for time in changes for n in (-61, -1, 0, 31, 60)]
    differences = []
    for moment in moments:
        listing = joblock("status", "--json", "--store", directory, env=at(moment.isoformat()))
        statuses = [json.loads(line) for line in listing.stdout.splitlines()]
        assert len(statuses) == len(schedules)
        now = moment.replace(tzinfo=timezone.utc)
        for status in statuses:
            line, zone = schedules[status["name"]]
            theirs = next_tick(line, zone, now).strftime("%FT%T.000Z")
            if status["next_due"] != theirs:
                differences.append((line, zone.key, str(moment), status["next_due"], theirs))
    assert differences == []
