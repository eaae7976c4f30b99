"""The extension builds as PIE would build it, and passes its tests, on each supported PHP."""

import json
import shutil
import sys

import pytest

from harness import stage

pytestmark = [pytest.mark.compiles, pytest.mark.timeout(1800)]
MANIFEST = json.loads((stage.ROOT / "composer.json").read_text())["php-ext"]


@pytest.fixture(params=["8.1", "system", "8.5"])
def tools(request, sh):
    """The directory with that version's php, phpize and php-config."""
    if request.param == "system":
        return "/usr/bin"
    if not shutil.which("micromamba"):
        pytest.skip("other versions of PHP come from conda-forge, through micromamba")
    prefix = f"build/php-{request.param}"
    sh(f'cd "$ROOT"; . scripts/cross.sh; conda_create {prefix} php={request.param}')
    return stage.ROOT / prefix / "bin"


def test_phpize(sh, scratch, tools):
    sh(f"""
        git clone -q "$ROOT" clone
        cd clone/{MANIFEST["build-path"]}
        {tools}/phpize && ./configure --with-php-config={tools}/php-config
        make install INSTALL_ROOT={scratch}/staged
        test -z "$(git status --porcelain)"
    """)
    (extension,) = (scratch / "staged").rglob(f"{MANIFEST['extension-name']}.so")
    if tools == "/usr/bin":
        # `make test` has run the suite on this version.
        job = r"""-r 'echo Joblock\with_lock("job", fn () => "ran");'"""
        assert sh(f"{tools}/php -d extension={extension} {job}") == "ran"
        return
    wanted = "php"
    if "pcntl" not in sh(f"{tools}/php -m"):
        wanted += " and not (child_that_leaves or fork-stay or daemon or signal and handler)"
    suite = f"{sys.executable} -m pytest -q -n 3 --quick tests/php tests/conformance"
    sh(f'cd "$ROOT"; {suite} -k "{wanted}"', PHP=f"{tools}/php", JOBLOCK_EXTENSION=extension)
