"""A converted line gives its command the same arguments, directory, environment and streams."""

import random
import re
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from harness import stage
from harness.process import Process, until

HERE = Path(__file__).parent
COMMANDS = (HERE / "commands.txt").read_text().splitlines()
WORDS = (
    r"""x '' "'" '"' \' \% '\%' "a  b" $WORDS "$WORDS" '$WORDS' ~ sub/* x\\y '\' ! '#' x#y \; '|'"""
)
WORDS = [*re.findall(r'"a  b"|\S+', WORDS), '$(echo "\'")', "`echo x`"]
ENDINGS = ["", "", " >log", " 2>&1", " # it's", "%in'put%", " </dev/null"]


def invented(generator):
    def command(label):
        return " ".join(["probe", label, *generator.choices(WORDS, k=generator.randrange(4))])

    second = generator.choice(["", "", " && ", " || ", "; ", " 2>&1 | "])
    return command("a") + (second and second + command("b")) + generator.choice(ENDINGS)


@pytest.fixture
def variables(scratch, directory):
    (scratch / "bin").mkdir()
    shutil.copy(HERE / "probe.sh", scratch / "bin/probe")
    return {
        "PATH": f"{scratch}/bin:{stage.command().parent}:/usr/bin:/bin",
        "JOBLOCK_STORE": str(directory),
        "WORDS": "two  words",
        "PROGRAM": "probe",
        "SEEN": "/unset",
    }


def new_home(home):
    shutil.rmtree(home, ignore_errors=True)
    (home / "sub").mkdir(parents=True)
    (home / "sub/a file").touch()
    (home / "profile").write_text("export FROM_PROFILE=1\n")
    return home


def files_in(home):
    return {str(it.relative_to(home)): it.read_text() for it in home.rglob("*") if it.is_file()}


def as_cron_would(command, variables, home):
    """What it printed, and the files that it left."""
    line, rest = re.fullmatch(r"((?:\\.|[^%\\])*)%?(.*)", command).groups()
    line = re.sub(r"\\(.)", lambda it: it[1] if it[1] in "%\\" else it[0], line)
    given = re.sub(r"\\%|%", lambda it: "\n" if it[0] == "%" else "%", rest)
    result = subprocess.run(
        [variables["SHELL"], "-c", line],
        input=given.encode(),
        env={**variables, "HOME": home, "SEEN": home / "seen"},
        cwd=new_home(home),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        timeout=60,
    )
    return result.stdout, files_in(home)


@pytest.mark.parametrize("shell", ["/bin/sh", "/bin/bash"])
@pytest.mark.parametrize("source", ["written", "invented"])
def test_a_converted_line_does_the_same(crontab, variables, scratch, shell, source):
    generator = random.Random(shell)
    commands = COMMANDS if source == "written" else [invented(generator) for _ in range(40)]
    variables["SHELL"] = shell
    head = "".join(f'{name} = "{value}"\n' for name, value in variables.items())
    result = crontab("convert", head + "".join(f"@daily {it}\n" for it in commands))
    assert result.stderr == ""
    converted = re.findall("^@daily (joblock run .*)", result.stdout, re.M)
    for before, after in zip(commands, converted, strict=True):
        expected = as_cron_would(before, variables, scratch / "home")
        assert as_cron_would(after, variables, scratch / "home") == expected, after
    assert crontab("convert", result.stdout).stdout == result.stdout
    assert crontab("check", result.stdout).stdout == ""


# Debian's starts an @reboot line at once. That of busybox 1.35 cannot read one.
DAEMONS = {
    "debian": ("cron -f", "@reboot"),
    "busybox": ("busybox crond -f -c /var/spool/cron/crontabs", "* * * * *"),
}
IN_A_NAMESPACE = """
set -e
mount -t tmpfs tmpfs /var/spool; mount -t tmpfs tmpfs /run; mount -t tmpfs tmpfs /etc/cron.d
mount -t tmpfs tmpfs /var/lib; mount --bind /dev/null /etc/crontab
mkdir -p /var/spool/cron/crontabs; install -m 600 "$1" /var/spool/cron/crontabs/root
exec $2 </dev/null
"""


@pytest.mark.root
@pytest.mark.parametrize("daemon", DAEMONS)
def test_a_converted_crontab_under_a_real_cron(crontab, variables, directory, scratch, daemon):
    program, when = DAEMONS[daemon]
    # An exec would skip the trap that says that a line has ended.
    commands = [it for it in COMMANDS if "exec" not in it]
    if daemon == "busybox":
        # It has no %, and cuts a line at any #.
        commands = [it for it in commands if not re.search("[%#]", it)]
    head = 'MAILTO=""\n' + "".join(f"{name}={value}\n" for name, value in variables.items())
    converted = crontab("convert", head + "".join(f"{when} {it}\n" for it in commands)).stdout
    both = commands + re.findall("joblock run .*", converted)
    homes = [new_home(scratch / "home" / str(number)) for number in range(len(both))]
    text = head
    for home, command in zip(homes, both, strict=True):
        prepare = f"cd {home}; export SEEN=$PWD/seen; exec >mail 2>&1; trap '>{home}/done' 0"
        text += f"{when} {prepare}; {command}\n"
    (scratch / "installed").write_text(text)

    unshare = ["unshare", "--mount", "--pid", "--net", "--kill-child", "--mount-proc"]
    words = ["sh", "-c", IN_A_NAMESPACE, "-", scratch / "installed", program]
    # busybox's jobs get the daemon's variables, and not the crontab's.
    cron = Process([*unshare, *words], env={**variables, "PATH": f"{variables['PATH']}:/usr/sbin"})
    if daemon == "busybox":
        # The next tick that it is sure to have been up for.
        time.sleep(60 - (time.time() + 2) % 60 + 2)
    until(lambda: all((home / "done").exists() for home in homes))
    cron.kill()

    outcomes = [repr(sorted(files_in(home).items())).replace(str(home), "~") for home in homes]
    assert "[a] in" in outcomes[0]
    assert outcomes[len(commands) :] == outcomes[: len(commands)]
    assert len(list(directory.glob("*.lock"))) == len(commands)
