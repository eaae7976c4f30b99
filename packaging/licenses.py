"""Prints the licences of what is compiled into the release files, each text once."""

import json
import subprocess
from collections import defaultdict
from collections.abc import Iterator
from importlib.metadata import distribution
from pathlib import Path

NOTICES = ("LICENSE", "LICENCE", "COPYING", "COPYRIGHT", "NOTICE", "UNLICENSE")
HEAD = """\
joblock's release files contain some or all of the following software.
Each also has Rust's standard library, which is licensed under MIT or Apache-2.0."""


def cargo(line: str) -> str:
    return subprocess.check_output(["cargo", *line.split(), "--locked"], text=True)


def crates() -> Iterator[tuple[str, str]]:
    tree = cargo("tree --workspace --target all --edges normal,no-proc-macro --prefix none")
    linked = {tuple(line.split()[:2]) for line in tree.splitlines()}
    for crate in json.loads(cargo("metadata --format-version 1"))["packages"]:
        if crate["source"] and (crate["name"], f"v{crate['version']}") in linked:
            title = f"{crate['name']} {crate['version']} ({crate['license']})"
            files = sorted(Path(crate["manifest_path"]).parent.rglob("*"))
            notices = [it for it in files if it.is_file() and it.name.upper().startswith(NOTICES)]
            for notice in notices:
                yield title, notice.read_text(encoding="utf-8")
            if not notices:
                yield title, f"It has no licence file. See {crate['repository']}"


def c_libraries() -> Iterator[tuple[str, str]]:
    for title, path in [("musl", "musl/COPYRIGHT"), ("MinGW-w64", "mingw/COPYING")]:
        notice = distribution("ziglang").locate_file(f"ziglang/lib/libc/{path}")
        yield title, Path(str(notice)).read_text(encoding="utf-8")


titles_by_text = defaultdict(list)
for title, text in [*crates(), *c_libraries()]:
    titles_by_text[text.strip()].append(title)
print(HEAD)
for text, titles in titles_by_text.items():
    print("", "=" * 80, *titles, "-" * 80, text, sep="\n")
