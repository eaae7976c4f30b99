"""The wheels and the source distribution."""

import json
import os
import platform
import zipfile

import pytest

pytestmark = pytest.mark.timeout(3600)
JOB = "import joblock; print(joblock.with_lock('job', lambda: 'ran'))"
TEST_TOOLS = '--requirement "$ROOT/tests/requirements.txt"'


@pytest.mark.parametrize("policy", ["manylinux_2_17", "musllinux_1_2"])
def test_auditwheel_agrees_with_the_tag(sh, architecture, policy):
    verdict = " ".join(sh(f'auditwheel show "$RELEASE"/*{policy}_$ARCH*.whl').split())
    assert f'consistent with the following platform tag: "{policy}_{architecture}"' in verdict


def test_every_wheel_has_the_licences_of_what_is_in_it(release):
    licences = (release / "THIRD-PARTY-LICENSES").read_bytes()
    assert b"\nring " in licences and b"\nmusl\n" in licences
    for wheel in map(zipfile.ZipFile, release.glob("*.whl")):
        (name,) = [it for it in wheel.namelist() if it.endswith("/THIRD-PARTY-LICENSES")]
        assert wheel.read(name) == licences


@pytest.mark.parametrize(("name", "package"), [("3.9", "python=3.9"), ("newest", "python-gil")])
def test_pythons_tests(sh, conda, suite, scratch, native, name, package):
    sh(f"{conda(f'python-{name}', package)}/bin/python -m venv venv")
    sh('rm dist/*.whl; cp "$RELEASE"/*manylinux*$ARCH.whl dist')
    sh(f"venv/bin/pip install --quiet dist/*.whl {TEST_TOOLS}")
    print(sh("venv/bin/python --version"))
    assert sh("venv/bin/joblock run job -- echo ran") == "ran\n"
    suite("tests/python", scratch / "venv/bin/python")


def test_free_threaded_python_builds_the_sdist(sh, conda, suite, scratch):
    sh(f"{conda('python-free-threaded', 'python-freethreading')}/bin/python -m venv venv")
    # With the archive's old dates, Cargo would take its last build of these files for fresh.
    sh('tar --touch -xf "$RELEASE"/joblock-*.tar.gz')
    sh("rm dist/*.whl; venv/bin/pip wheel --no-cache-dir -w dist ./joblock-*/")
    sh(f"venv/bin/pip install --quiet dist/*.whl {TEST_TOOLS}")
    assert sh("venv/bin/python -c 'import joblock, sys; print(sys._is_gil_enabled())'") == "False\n"
    assert sh("venv/bin/joblock run job -- echo ran") == "ran\n"
    suite("--quick tests/python", scratch / "venv/bin/python")


def test_the_manylinux_wheel_under_emulation(sh, conda, architecture):
    if architecture == platform.machine():
        pytest.skip("it has run natively")
    subdirectory = {"aarch64": "linux-aarch64", "x86_64": "linux-64"}[architecture]
    python = conda(f"python-{architecture}", f"--platform {subdirectory} python") / "bin/python"
    install(sh, f"manylinux2014_{architecture}")
    assert sh(f'PYTHONPATH=site $EMULATE {python} -c "{JOB}"') == "ran\n"
    assert sh("$EMULATE site/bin/joblock run job -- printenv JOBLOCK_RUN") == "2\n"


def test_the_manylinux_command_runs_on_glibc_2_17(sh, conda, native):
    sysroot = conda("glibc-2.17", "sysroot_linux-64=2.17") / "x86_64-conda-linux-gnu/sysroot"
    install(sh, "manylinux2014_$ARCH")
    loader = f"{sysroot}/lib64/ld-2.17.so --library-path {sysroot}/lib64"
    assert sh(f"{loader} site/bin/joblock run job -- echo ran") == "ran\n"


def test_the_musllinux_wheels_command(sh, architecture):
    install(sh, f"musllinux_1_2_{architecture}")
    assert sh("$EMULATE site/bin/joblock run job -- echo ran") == "ran\n"


def test_musl_has_all_that_the_module_needs_but_python(sh, native):
    """Neither Debian nor conda-forge has a Python on musl to import it in."""
    install(sh, "musllinux_1_2_$ARCH")
    said = sh("/lib/ld-musl-$ARCH.so.1 --list site/joblock/_native.abi3.so 2>&1 || true")
    missing = [line.split(": ")[1] for line in said.splitlines() if line.startswith("Error")]
    assert missing and all(name.startswith(("Py", "_Py")) for name in missing), said


@pytest.mark.skipif("x86_64" not in os.environ.get("TARGETS", "x86_64"), reason="not in TARGETS")
def test_the_windows_wheel(sh, scratch):
    install(sh, "win_amd64")
    (scratch / "site/job.py").write_text(JOB)
    said = sh(f"""
        cd "$ROOT"; . scripts/windows/wine.sh >&2
        export JOBLOCK_STORE=Z:{scratch}/locks
        wine {scratch}/site/bin/joblock.exe run outer -- \\
            "Z:$ROOT/build/windows/python/python.exe" Z:{scratch}/site/job.py
        wine {scratch}/site/bin/joblock.exe status --json
    """)
    ran, *statuses = said.splitlines()
    assert ran == "ran"
    assert [json.loads(line)["status"] for line in statuses] == ["complete", "complete"]


def install(sh, tag):
    """pip picks the wheel, as it would on that platform."""
    options = f'--no-index --find-links "$RELEASE" --only-binary :all: --platform {tag}'
    sh(f"pip install {options} --target site joblock")
