"""maturin's build backend, with the native `joblock` command added to the wheel."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import maturin
from maturin import get_requires_for_build_sdist, get_requires_for_build_wheel

__all__ = [
    "build_sdist",
    "build_wheel",
    "get_requires_for_build_sdist",
    "get_requires_for_build_wheel",
]

DATA = Path("bindings-python/joblock.data")


def build_wheel(
    wheel_directory: str,
    config_settings: Mapping[str, Any] | None = None,
    metadata_directory: str | None = None,
) -> str:
    profile = os.environ.get("JOBLOCK_PROFILE", "release")
    arguments = ["--profile", profile]
    if sys.platform == "linux":
        # Left to itself under pip, maturin tags the wheel for this machine alone.
        arguments += ["--compatibility", "pypi"]
    settings = {"maturin.build-args": arguments, **(config_settings or {})}
    with data_directory():
        shutil.copy(build_command(profile), DATA / "scripts")
        return maturin.build_wheel(wheel_directory, settings, metadata_directory)


def build_sdist(sdist_directory: str, config_settings: Mapping[str, Any] | None = None) -> str:
    with data_directory():
        return maturin.build_sdist(sdist_directory, config_settings)


@contextmanager
def data_directory() -> Iterator[None]:
    (DATA / "scripts").mkdir(parents=True, exist_ok=True)
    try:
        yield
    finally:
        shutil.rmtree(DATA)


def build_command(profile: str) -> Path:
    build = ["cargo", "build", "--locked", "--profile", profile, "-p", "joblock-cli"]
    subprocess.run(build, check=True)
    target = Path(os.environ.get("CARGO_TARGET_DIR", "target"))
    built = target / ("debug" if profile == "dev" else profile)
    return built / ("joblock.exe" if os.name == "nt" else "joblock")
