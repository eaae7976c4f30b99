"""Imports in the Rust source run one way: down core's layers, and never in a circle of files.

A file imports another if it names something that the other defines. Re-exports are followed to the
definition. `mod` and `pub use` lines are not imports, and test code is left out.
"""

import functools
import graphlib
import re
from collections.abc import Iterator
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
CRATES = [ROOT / "core", ROOT / "cli", ROOT / "ffi", *sorted(ROOT.glob("bindings-*"))]
BOTTOM_UP = ["sys error text warning", "model", "store", "run", "process", "api", "lib host"]
LAYER_OF = {name: level for level, names in enumerate(BOTTOM_UP) for name in names.split()}

NOT_CODE = r"""//[^\n]*|\br(#*)".*?"\1|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])'"""
USE = r"\b(pub(?:\(\w+\))? )?use ([\w\s:,*{}]+);"
DEFINITION = r"^(?:[\w()]+ +)*?(?:fn|struct|enum|trait|type|const|static|macro_rules!) (\w+)(?! fn)"
# A path, a capitalised name, or a call. Any other word may be a variable or a field.
MENTION = r"(?<![\w.:])(?<!fn )(?:\w+(?:::\w+)+|[A-Z]\w*|\w+(?=!?\())"


def without_tests(code: str) -> str:
    """What `#[cfg(test)]` applies to ends with the first line that is indented as it is."""
    return re.sub(r"^( *)#\[cfg\(test\)\]\n(?:.*\n)*?\1(?=\S).*[;,}]\n", "", code, flags=re.M)


def paths_in(tree: str) -> list[str]:
    """`a::{b, c::{self, d}}` gives `a::b`, `a::c` and `a::c::d`."""

    def spread(group: re.Match[str]) -> str:
        return ",".join(group[1] + member.strip() for member in group[2].strip(", \n").split(","))

    while "{" in tree:
        tree = re.sub(r"([\w:]*)\{([^{}]*)\}", spread, tree)
    return [path.removesuffix("::self") for path in tree.split(",")]


class Module:
    def __init__(self, file: Path, parent: "Module | None" = None) -> None:
        self.file, self.parent = file, parent
        self.root: Module = parent.root if parent else self
        code = without_tests(re.sub(NOT_CODE, "", file.read_text(), flags=re.S))
        self.defined = set(re.findall(DEFINITION, code, re.M))
        self.mentions = set(re.findall(MENTION, re.sub(USE, "", code)))
        self.uses: list[tuple[str, str]] = []
        for public, tree in re.findall(USE, code):
            for used in paths_in(tree):
                path, _, alias = used.partition(" as ")
                self.uses.append((alias or path.split("::")[-1], path))
                if not public:
                    self.mentions.add(path)

        directory = file.with_suffix("") if parent and file.stem != "mod" else file.parent
        self.children: list[tuple[str, Module]] = []
        for name in re.findall(r"\bmod (\w+);", code):
            chosen = re.findall(rf'path = "(.+)"(?=.*\n(?:#.*\n)*.*mod {name};)', file.read_text())
            places = [directory / it for it in chosen or [f"{name}.rs", f"{name}/mod.rs"]]
            self.children += [(name, Module(place, self)) for place in places if place.exists()]

    def family(self) -> Iterator["Module"]:
        yield self
        for _, child in self.children:
            yield from child.family()

    def definers(self, path: str, seen: frozenset[object] = frozenset()) -> set[Path]:
        """The files that define what `path` means in this module. Each platform may have one."""
        name, _, rest = path.partition("::")
        relatives = [("crate", self.root), ("super", self.parent), ("self", self), *self.children]
        modules = [module for called, module in relatives if called == name and module]
        if rest and modules:
            return {file for module in modules for file in module.definers(rest, seen)}
        if name in self.defined:
            return {self.file}
        files: set[Path] = set()
        for alias, used in self.uses:
            if alias in (name, "*") and (self, used) not in seen:
                whole = used.replace("*", name) + path.removeprefix(name)
                files |= self.definers(whole, seen | {(self, used)})
        return files


@functools.cache
def imports(crate: Path) -> dict[str, set[str]]:
    """For each of a crate's files, the files that it imports."""
    source = crate / "src"
    (root,) = [file for file in (source / "lib.rs", source / "main.rs") if file.exists()]
    graph = {}
    for module in Module(root).family():
        files = {file for path in module.mentions for file in module.definers(path)} - {module.file}
        graph[str(module.file.relative_to(source))] = {str(it.relative_to(source)) for it in files}
    return graph


def layer(file: str) -> int:
    top = re.split(r"[/.]", file)[0]
    assert top in LAYER_OF, f"core/src/{top} has no place in the layers"
    return LAYER_OF[top]


def test_core_imports_only_from_below() -> None:
    edges = [(file, used) for file, files in imports(ROOT / "core").items() for used in files]
    assert ("api/lock.rs", "error.rs") in edges
    assert [(file, used) for file, used in sorted(edges) if layer(used) > layer(file)] == []


@pytest.mark.parametrize("crate", CRATES, ids=lambda crate: crate.name)
def test_no_files_import_each_other(crate: Path) -> None:
    try:
        graphlib.TopologicalSorter(imports(crate)).prepare()
    except graphlib.CycleError as circle:
        pytest.fail(" imports ".join(reversed(circle.args[1])), pytrace=False)


def test_a_circle_is_seen_through_a_re_export(tmp_path: Path) -> None:
    (tmp_path / "src").mkdir()
    for name, code in {
        "lib": "mod a;\nmod b;\nmod c;\npub use a::*;\npub use b::{B, make};\n",
        "a": "use crate::{c::{self}, make};\npub struct A; // crate::c::C\n",
        "b": "pub struct B;\npub fn make() -> super::A {}\n",
        "c": "pub struct C;\n#[cfg(test)]\nmod tests {\n    use crate::A;\n}\n",
    }.items():
        (tmp_path / f"src/{name}.rs").write_text(code)
    assert imports(tmp_path) == {"lib.rs": set(), "a.rs": {"b.rs"}, "b.rs": {"a.rs"}, "c.rs": set()}
