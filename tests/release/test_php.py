"""The prebuilt extensions: each is what PIE looks for, needs only an old glibc, and works."""

import re

import pytest

from harness import stage
from php.test_shared_hosting import follow_the_guide

pytestmark = pytest.mark.usefixtures("native")

PHPS = {
    ("8.1", "nts"): "build/php-8.1/bin/php",
    ("8.2", "nts"): "/usr/bin/php",
    ("8.2", "zts"): "build/php-8.2-zts/bin/php",
    ("8.4", "nts"): "build/php-8.4-nts/bin/php",
    ("8.4", "zts"): "build/php-8.4-zts/bin/php",
    ("8.5", "nts"): "build/php-8.5/bin/php",
}


def archive_for(release, version, kind):
    (archive,) = release.glob(f"php_joblock-*_php{version}-*-linux-glibc-{kind}.zip")
    return archive


@pytest.mark.parametrize(("version", "kind"), PHPS)
def test_an_extension(sh, release, version, kind):
    archive = archive_for(release, version, kind)
    assert archive.name in (release / "SHA256SUMS").read_text()
    sh(f"python3 -m zipfile --extract {archive} .")
    needed = re.findall(r"GLIBC_2\.(\d+)", sh("objdump -T joblock.so"))
    assert max(map(int, needed)) <= 17
    job = r"""'try { Joblock\with_lock("job", fn () => throw new Error("no")); } catch (Error) {}
        echo Joblock\status("job")["error"];'"""
    php = stage.ROOT / PHPS[version, kind]
    assert sh(f'{php} -n -d "extension=$PWD/joblock.so" -r {job}') == "Error: no"


def test_on_a_shared_host(release, scratch):
    follow_the_guide(archive_for(release, "8.2", "nts"), scratch)
