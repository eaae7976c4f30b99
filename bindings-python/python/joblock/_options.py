"""Options' values, turned into the built-in ones that `_native` takes."""

from __future__ import annotations

import os
import sys

from joblock import _native

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping
    from typing import Any

_KINDS = {name: kind for name, kind, _, _ in _native.OPTIONS}
STATUS_KINDS = {name: kind for name, kind, is_taken, _ in _native.OPTIONS if is_taken}
DECLARING_KINDS = {name: kind for name, kind, _, is_taken in _native.OPTIONS if is_taken}


def convert(keywords: Mapping[str, object], kinds: Mapping[str, str] = _KINDS) -> dict[str, object]:
    built_in = {}
    for keyword, value in keywords.items():
        if keyword not in kinds:
            raise TypeError(f"unexpected keyword argument '{keyword}'")
        if value is not None:
            built_in[keyword] = convert_one(keyword, kinds[keyword], value)
    return built_in


def convert_one(keyword: str, kind: str, value: object) -> object:
    converter, wanted = _CONVERTERS[kind]
    # A bool is an int to Python, but wait=True means "for ever" to its writer, not one second.
    wants_bool = kind == "Flag"
    converted = converter(value) if _is_bool(value) == wants_bool else None
    if converted is None:
        raise TypeError(f"argument '{keyword}': must be {wanted}, not {type(value).__name__}")
    if isinstance(converted, str):
        os.fsencode(converted)  # Raises for half a surrogate pair.
    return converted


def _is_bool(value: object) -> bool:
    return type(value).__name__ in ("bool", "bool_")  # NumPy has its own.


def _path(value: object) -> str | None:
    path = os.fspath(value) if isinstance(value, os.PathLike) else value
    return path if isinstance(path, str) else None


def _key(value: object) -> str | None:
    if isinstance(value, int):
        return str(int(value))
    return value if isinstance(value, str) else None


def _count(value: Any) -> int | None:
    if not hasattr(value, "__index__"):
        return None
    return max(-sys.maxsize, min(int(value), sys.maxsize))


def _text_or_seconds(value: Any) -> str | float | None:
    if isinstance(value, str):
        return value
    return float(value) if hasattr(value, "__float__") or hasattr(value, "__index__") else None


def _duration(value: Any) -> str | float | None:
    return _text_or_seconds(value.total_seconds() if hasattr(value, "total_seconds") else value)


def _time(value: Any) -> str | float | None:
    return _text_or_seconds(value.timestamp() if hasattr(value, "timestamp") else value)


def _schedule(value: Any) -> str | list[str] | None:
    if isinstance(value, str):
        return value
    texts: list[Any] = list(value) if hasattr(value, "__iter__") else [None]
    if not all(isinstance(text, str) for text in texts):
        return None
    return [text.encode(errors="replace").decode() for text in texts]


def _zone(value: object) -> str | None:
    name = getattr(value, "key", value)
    return name if isinstance(name, str) else None


_CONVERTERS: dict[str, tuple[Callable[[Any], object], str]] = {
    "Path": (_path, "a str or a path"),
    "Key": (_key, "a str or an int"),
    "Duration": (_duration, 'seconds (math.inf is for ever), a timedelta or text such as "5m"'),
    "Flag": (bool, "a bool"),
    "Count": (_count, "an int"),
    "Period": (_duration, 'seconds, a timedelta or text such as "1h" or "59 * * * *"'),
    "Time": (_time, "a datetime, Unix seconds or ISO 8601 text"),
    "Schedule": (_schedule, "a cron expression or a list of them"),
    "Zone": (_zone, 'a ZoneInfo or a name such as "Europe/Berlin"'),
}
