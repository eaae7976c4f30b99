"""Runs the Composer package's PHPUnit tests, on Debian's Laravel and Symfony."""

import os
import subprocess

import pytest

from harness import stage

PACKAGE = stage.ROOT / "integrations/php"
CLASSES = sorted(PACKAGE.glob("tests/*/*Test.php"))

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif("PHP" in os.environ, reason="Debian's frameworks need its PHP"),
]


@pytest.fixture
def phpunit(scratch):
    # The frameworks start more PHP processes, which would not inherit a `-d`.
    (scratch / "joblock.ini").write_text(f"extension={stage.extension()}\n")
    environment = {
        "PATH": f"{stage.command().parent}:/usr/bin:/bin",
        "PHP_INI_SCAN_DIR": f":{scratch}",
        "TMPDIR": scratch,
    }

    def execute(file, *arguments, **more):
        line = ["phpunit", file, *arguments]
        result = subprocess.run(
            line, cwd=PACKAGE, env=environment | more, capture_output=True, text=True
        )
        assert result.returncode == 0, result.stdout + result.stderr
        assert "\nOK" in result.stdout

    return execute


@pytest.mark.parametrize("file", CLASSES, ids=lambda file: file.stem)
def test_the_package(phpunit, file):
    phpunit(file)


def test_the_symfony_store_on_a_database(phpunit, new_database):
    phpunit("tests/Symfony/JoblockStoreTest.php", TEST_DATABASE=new_database("postgres").url())


def test_laravel_keeps_a_password_from_sudo(phpunit, new_database):
    url = new_database("postgres").url()
    phpunit("tests/Laravel/NeverWorseTest.php", "--filter=NoPassword", TEST_DATABASE=url)
