"""The lines that the manual gives for copying."""

import re

from harness import stage
from harness.process import Process


class Guide:
    """A page's `sh` blocks, run in `home`. Only the paths of `places` are changed in them."""

    def __init__(self, page, home, env, places=()):
        text = (stage.ROOT / "docs" / page).read_text()
        for place in ("/usr/local/bin", *places):
            (home / place[1:]).mkdir(parents=True, exist_ok=True)
            text = text.replace(place, f"{home}{place}")
        self.blocks = re.findall(r"^```sh\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
        self.home, self.programs = home, home / "usr/local/bin"
        self.env = {"PATH": f"{stage.command().parent}:{self.programs}:/usr/bin:/bin", **env}

    def install(self, program, lines):
        """Stands a script in for one of the reader's programs, and answers its path."""
        file = self.programs / program
        file.write_text(f"#!/bin/sh\n{lines}\n")
        file.chmod(0o755)
        return file

    def start(self, number):
        return Process(["sh", "-c", self.blocks[number]], env=self.env, cwd=self.home)

    def run(self, number):
        return self.start(number).result()
