"""The manual's examples run, and its links lead somewhere."""

import re

import pytest

from harness import stage
from harness.fronts import SHELL, C
from harness.process import run

PAGES = [*sorted(stage.ROOT.glob("*.md")), *sorted((stage.ROOT / "docs").rglob("*.md"))]


def examples(*pages):
    return [
        pytest.param(language, source, id=f"{page}-{language}")
        for page in pages
        for language, source in re.findall(
            r"^```(sh|python|php|js|c)\n(.*?)^```", (stage.ROOT / page).read_text(), re.M | re.S
        )
    ]


@pytest.fixture
def example(language, source, directory, scratch):
    file = scratch / f"example.{language}"
    file.write_text(source)
    if language == "c":
        line = [stage.compile_c(file, scratch / "example")]
    elif language == "js":
        if not stage.npm_tarball():
            pytest.skip("needs `make node`")
        (scratch / "node_modules").symlink_to(stage.stage() / "node_modules")
        line = [*stage.node(), file.rename(scratch / "example.mjs")]
    else:
        line = [*{"sh": ["sh"], "python": stage.python(), "php": stage.php()}[language], file]
    environment = {"JOBLOCK_STORE": directory, "PATH": f"{stage.command().parent}:/usr/bin:/bin"}
    return lambda: run(line, env=environment)


@pytest.mark.parametrize(("language", "source"), examples("README.md"))
def test_the_readmes_examples_share_one_lock(example, directory):
    holder = C.hold("backup", store=directory)
    assert (example().returncode, example().stdout) == (0, "")
    holder.finish()
    assert example().stdout == "only one of these at a time\n"


@pytest.mark.parametrize(
    ("language", "source"), examples("docs/python.md", "docs/php.md", "docs/c.md")
)
def test_each_languages_examples(example, directory):
    result = example()
    assert (result.returncode, result.stderr) == (0, "")
    assert SHELL.statuses(store=directory)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
