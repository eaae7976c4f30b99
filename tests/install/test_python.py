"""pip gives the module and the native command, from each kind of source."""

import sys

import pytest

from harness import stage

pytestmark = pytest.mark.timeout(1800)

# An sdist's files have old dates, with which Cargo would take its last build of them for fresh.
SOURCES = {
    "wheel": 'venv/bin/pip install "$ROOT"/dist/joblock-*.whl',
    "sdist": """
        git clone -q "$ROOT" clone
        "$TOOLS" -m build --sdist --outdir . clone
        rm -r clone
        tar --touch -xf joblock-*.tar.gz
        venv/bin/pip install --no-cache-dir ./joblock-*/
    """,
    "git": 'venv/bin/pip install --no-cache-dir "git+file://$ROOT"',
}


@pytest.mark.parametrize(
    "source", ["wheel", *(pytest.param(it, marks=pytest.mark.compiles) for it in ("sdist", "git"))]
)
def test_pip_install(sh, scratch, source):
    sh(f'"$TOOLS" -m venv venv; {SOURCES[source]}', TOOLS=sys.executable)
    job = "import joblock; print(joblock.with_lock('job', lambda: 'ran'))"
    assert sh(f'venv/bin/python -c "{job}"') == "ran\n"
    assert sh("venv/bin/joblock run job -- printenv JOBLOCK_RUN") == "2\n"
    assert (scratch / "venv/bin/joblock").read_bytes().startswith(b"\x7fELF")
    assert "manylinux" in sh("cat venv/lib/*/site-packages/joblock-*.dist-info/WHEEL")
    assert sh("cd venv/lib/*/site-packages/joblock; ls py.typed *.pyi") == "_native.pyi\npy.typed\n"


def test_the_stubs_match_the_module(sh):
    assert "Success" in sh(f"{sys.executable} -m mypy.stubtest joblock")


def test_a_type_checker_sees_through_the_api(sh):
    assert "Success" in sh(f"{sys.executable} -m mypy --strict {stage.ROOT}/tests/install/typed.py")
