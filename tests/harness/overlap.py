"""An overlap detector that owes nothing to locks.

Work appends `+PID` to a log when it begins and `-PID` when it ends. Appends are atomic and ordered,
so if two pieces of work overlapped, some `-PID` does not directly follow its own `+PID`. Work that
is about to be killed will never write that, and so shows that it is still inside with `=PID`.
"""

import itertools
from array import array
from dataclasses import dataclass


@dataclass
class Tally:
    entries: int = 0
    overlaps: int = 0
    cut_short: int = 0


class Log:
    def __init__(self, path):
        path.touch()
        self.path, self.tally, self.inside, self._offset = path, Tally(), None, 0

    def note(self, sign, pid):
        """Writes for work that waits on a pipe, and so is known to be inside."""
        with self.path.open("a") as log:
            log.write(f"{sign}{pid}\n")

    def read(self):
        """Takes in the lines that are new, and answers the tally so far."""
        with self.path.open("rb") as log:
            log.seek(self._offset)
            new = log.read().rpartition(b"\n")[0]
        self._offset += len(new) + bool(new)
        for line in new.split():
            pid = int(line[1:])
            if line.startswith(b"+"):
                self.tally.entries += 1
                self.tally.cut_short += self.inside is not None
                self.inside = pid
            else:
                self.tally.overlaps += self.inside != pid
                self.inside = pid if line.startswith(b"=") else None
        return self.tally

    def peak(self, weight=lambda pid: 1):
        """The most work that was inside at once, each piece from its first line to its last."""
        # A full-length contest writes about 100 million lines.
        changes = array("i", [0])
        last_line_of = {}
        with self.path.open("rb") as log:
            for number, line in enumerate(log):
                pid = int(line[1:])
                since = number if line.startswith(b"+") else last_line_of[pid] + 1
                changes[since] += weight(pid)
                changes.append(-weight(pid))
                last_line_of[pid] = number
        return max(itertools.accumulate(changes))
