"""console.py COMMAND...: runs the command on a new console, and presses Ctrl-C there.

It does so when the command has printed a line. Then it prints the rest, and the exit code.
"""

import os
import signal
import subprocess
import sys

if os.environ.pop("ON_A_NEW_CONSOLE", None):
    signal.signal(signal.SIGINT, lambda *_: None)
    child = subprocess.Popen(sys.argv[1:], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    child.stdout.readline()
    os.kill(0, signal.CTRL_C_EVENT)
    print(child.stdout.read() + str(child.wait()))
else:
    os.environ["ON_A_NEW_CONSOLE"] = "yes"
    again = [sys.executable, *sys.argv]
    streams = {"stdin": subprocess.DEVNULL, "stderr": sys.stderr, "text": True}
    print(subprocess.check_output(again, creationflags=subprocess.CREATE_NO_WINDOW, **streams))
