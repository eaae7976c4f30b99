"""What a type checker must make of the API. With --strict, an unused `ignore` is an error too."""

from datetime import datetime

from typing_extensions import assert_type

import joblock


@joblock.exclusive("job", wait=5)
def double(number: int) -> int:
    return number * 2


assert_type(joblock.with_lock("job", lambda: 1), int | None)
assert_type(joblock.with_lock("job", lambda: 1, on_busy=lambda held: held.name), int | str)
assert_type(joblock.status("job").started, datetime | None)
double("two")  # type: ignore[arg-type]
joblock.lock("job", timeout=5)  # type: ignore[call-arg]
