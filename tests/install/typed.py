"""What a type checker must make of the API. With --strict, an unused `ignore` is an error too."""

from datetime import datetime, timedelta

from typing_extensions import assert_type

import joblock


@joblock.exclusive("job", wait=5)
def double(number: int) -> int:
    return number * 2


class Job:
    @joblock.exclusive("job", on_busy=lambda holder: holder.name)
    def halve(self, number: int, *, exactly: bool) -> float:
        return number / 2


async def name_of(holder: joblock.Status) -> str:
    return holder.name


@joblock.exclusive("job")
async def fetch(url: str) -> bytes:
    assert_type(await fetch(url), bytes | None)
    assert_type(await count(), int | str)
    return b""


@joblock.exclusive("job", on_busy=name_of)
async def count() -> int:
    return 1


assert_type(joblock.with_lock("job", lambda: 1), int | None)
assert_type(joblock.with_lock("job", lambda: 1, on_busy=lambda held: held.name), int | str)
assert_type(joblock.status("job").started, datetime | None)
assert_type(joblock.current("job"), joblock.Run | None)
assert_type(joblock.history("job")[0], joblock.PastRun)
assert_type(joblock.pause("job", duration="5m", reason="deploy"), list[joblock.Status])
assert_type(double(2), int | None)
assert_type(Job().halve(2, exactly=True), float | str)
joblock.lock("job", once_per=timedelta(hours=1), at=datetime.now(), wait="5m")
joblock.exclusive(double)  # type: ignore[arg-type]
joblock.status("job", slots=2)  # type: ignore[call-arg]
double("two")  # type: ignore[arg-type]
joblock.lock("job", timeout=5)  # type: ignore[call-arg]


async def report() -> None: ...


shared: joblock.Options = {"wait": 5, "store": "/srv/locks"}
assert_type(joblock.with_lock("job", lambda: "sent", **shared), str | None)
assert_type(joblock.exclusive(lambda number: f"job-{number}")(hex)(2), str | None)
joblock.with_lock("job", report)  # type: ignore[arg-type]
joblock.with_lock("job", count)  # type: ignore[arg-type]
joblock.with_lock("job", print)
