"""The Debian packages."""

import os
import shlex

import pytest

from harness import stage

pytestmark = pytest.mark.timeout(3600)
DEBIAN_NAMES = {"x86_64": "amd64", "aarch64": "arm64"}


def test_lintian_finds_no_error(sh, architecture):
    print(sh(f'lintian --fail-on error "$RELEASE"/*_{DEBIAN_NAMES[architecture]}.deb'))


def test_what_is_in_them_runs(sh, architecture):
    sh(f'for deb in "$RELEASE"/*_{DEBIAN_NAMES[architecture]}.deb; do dpkg-deb -x "$deb" .; done')
    libraries = f"usr/lib/{architecture}-linux-gnu"
    compiler = (
        'python -m ziglang cc -target $ARCH-linux-gnu -Iusr/include "$ROOT/examples/rotate.c"'
    )
    sh(f"{compiler} {libraries}/libjoblock.so -o shared")
    sh(f"{compiler} {libraries}/libjoblock.a -lunwind -o static")
    sh(f"touch log; LD_LIBRARY_PATH={libraries} $EMULATE ./shared log")
    sh("touch log; $EMULATE ./static log")
    assert sh("$EMULATE usr/bin/joblock run rotate -- printenv JOBLOCK_RUN") == "3\n"
    for package in sh("ls usr/share/doc").split():
        assert "rustls" in sh(f"zcat usr/share/doc/{package}/THIRD-PARTY-LICENSES.gz")
        assert "# Changelog" in sh(f"zcat usr/share/doc/{package}/changelog.gz")
    for library in sh("find usr -type f -name '*.so*'").split():
        # Its exit handlers must outlive `dlclose`, and it must unwind as `pthread_exit` does.
        entries = sh(f"readelf --dynamic {library}")
        assert "NODELETE" in entries and "libgcc_s.so.1" in entries


@pytest.fixture
def inside(sh, native):
    """Runs a shell line in a new Debian system that has PHP and the packages' files."""
    base = stage.ROOT / "build/release/debian"
    if not (base / "ready").exists():
        sh(f"""
            rm -rf {base}; mkdir -p {base}
            debootstrap --variant=minbase "$(. /etc/os-release; echo $VERSION_CODENAME)" {base}
            printf '#!/bin/sh\\nexit 101\\n' | install /dev/stdin {base}/usr/sbin/policy-rc.d
            chroot {base} apt-get install -y --no-install-recommends php-cli php-fpm
            touch {base}/ready
        """)
    sh(f'cp -a {base} root; cp "$RELEASE"/*_$(dpkg --print-architecture).deb root/opt')
    enter = (
        f"env -i PATH={os.defpath}:/usr/sbin:/sbin unshare --pid --fork --mount-proc --root=root"
    )
    return lambda line: sh(f"{enter} sh -ec {shlex.quote(line)}")


@pytest.mark.root
def test_install_run_and_purge(inside):
    inside("apt-get install -y --no-install-recommends /opt/*.deb")
    assert inside("stat -c '%a %U %G' /var/lib/joblock") == "770 root joblock\n"
    assert inside("ldconfig -p | grep -c libjoblock.so.0") == "1\n"
    assert inside("/usr/sbin/php-fpm* -m | grep joblock") == "joblock\n"
    assert inside("ls /usr/share/bash-completion/completions | grep joblock") == "joblock.bash\n"

    inside("joblock run plain -- true; test -e /var/lib/joblock/plain.lock")

    inside("useradd -G joblock member; usermod -aG joblock www-data")
    php = r"""php -r 'echo Joblock\with_lock("job", fn () => "ran") ?? "busy";'"""
    inside("runuser -u member -- joblock run job -- true")
    assert inside(f"runuser -u www-data -- {php}") == "ran"
    assert "own wrapper" in inside(f"! joblock run job -- {php} 2>&1")
    assert inside("runuser -u nobody -- joblock run job -- true || echo $?") == "125\n"

    # An upgrade keeps the records, and rights that the administrator has changed.
    inside("chmod 775 /var/lib/joblock; dpkg -i /opt/*.deb")
    assert inside("stat -c %a /var/lib/joblock") == "775\n"
    assert inside("joblock run job -- printenv JOBLOCK_RUN") == "4\n"

    packages = "joblock libjoblock0 libjoblock-dev php-joblock"
    inside(f"apt-get remove -y {packages}; test -e /var/lib/joblock/job.lock")
    inside("apt-get purge -y joblock php-joblock; rm -r /var/lib/joblock")
    # Debian's PHP keeps its own notes of every module that it has had.
    assert inside("find /etc /usr /var -name '*joblock*' ! -path '/var/lib/php/*'") == ""
    assert inside("php -r 'echo 1;' 2>&1") == "1"
