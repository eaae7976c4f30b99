"""An overlap detector that owes nothing to locks.

Work appends `+PID` to a log when it begins and `-PID` when it ends. Appends are atomic and ordered,
so if two pieces of work overlapped, some `-PID` does not directly follow its own `+PID`.
"""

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
                self.inside = None
        return self.tally
