"""The npm tarball."""

import platform
import re

import pytest

from harness import stage

pytestmark = pytest.mark.timeout(3600)
JOB = "require('joblock').withLock('job', () => 'ran').then(console.log)"
ARCHITECTURES = {"x86_64": ("x64", "amd64"), "aarch64": ("arm64", "arm64")}


@pytest.fixture
def prebuilds(sh, scratch):
    sh('echo {} >package.json; npm install --offline --no-audit "$RELEASE"/joblock-*.tgz')
    assert (scratch / "node_modules/joblock/THIRD-PARTY-LICENSES").exists()
    return scratch / "node_modules/joblock/prebuilds"


@pytest.mark.parametrize(("name", "package"), [("20", "nodejs=20"), ("newest", "nodejs")])
def test_nodes_tests(sh, conda, suite, prebuilds, native, monkeypatch, name, package):
    node = conda(f"node-{name}", package) / "bin/node"
    print(sh(f"{node} --version"))
    assert sh(f'PATH= {node} -e "{JOB}"') == "ran\n"
    sh('rm -f dist/*.tgz; cp "$RELEASE"/joblock-*.tgz dist')
    monkeypatch.setenv("NODE", str(node))
    suite("tests/node")


def test_it_needs_no_newer_glibc_than_2_17(sh, prebuilds, architecture):
    addon = prebuilds / f"linux-{ARCHITECTURES[architecture][0]}.node"
    versions = re.findall(r"GLIBC_2\.(\d+)", sh(f"readelf --version-info {addon}"))
    assert max(map(int, versions)) <= 17


def test_it_runs_under_emulation(sh, prebuilds, architecture):
    if architecture == platform.machine():
        pytest.skip("it has run natively")
    root = stage.ROOT / f"build/release/node-{architecture}"
    if not (root / "ready").exists():
        options = f"--download-only --arch={ARCHITECTURES[architecture][1]} --variant=minbase"
        sh(f"""
            debootstrap {options} --include=nodejs trixie {root}; cd {root}
            for package in var/cache/apt/archives/*.deb; do dpkg-deb --extract $package .; done
            touch ready
        """)
    assert sh(f'qemu-$ARCH-static -L {root} {root}/usr/bin/node -e "{JOB}"') == "ran\n"


def test_musl_has_all_that_the_addon_needs(sh, prebuilds, native):
    """Neither Debian nor conda-forge has a Node on musl to load it in."""
    addon = prebuilds / f"linux-{ARCHITECTURES[platform.machine()][0]}-musl.node"
    assert "Error" not in sh(f"/lib/ld-musl-$ARCH.so.1 --list {addon} 2>&1")
