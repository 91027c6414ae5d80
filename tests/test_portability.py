"""The suite runs on Linux, so a process is deprived of what Windows lacks."""

import re
import subprocess
import sys

WITHOUT_POSIX = """
import asyncio, os, signal, subprocess, sys

# The standard library has chosen its own ways by now, and only our use is in question.
for name in "fork killpg getuid geteuid getsid getpgid setsid uname sysconf statvfs".split():
    delattr(os, name)
for name in "SIGKILL SIGHUP SIGALRM SIGUSR1 SIGPIPE SIGCHLD alarm setitimer".split():
    delattr(signal, name)
sys.modules.update(dict.fromkeys(["fcntl", "resource", "termios", "pwd", "grp"]))
for name in ("LOGNAME", "USER", "LNAME", "USERNAME"):
    os.environ.pop(name, None)
asyncio.SelectorEventLoop.add_signal_handler = None

from agentsandbox.__main__ import main
main()
"""
PIPELINE = """
modules:
  - {id: ask, type: human, config: {ask: "Go on?", fields: {word: str}}, next: save}
  - {id: save, type: write_file, config: {path: out.csv, content: {word: "{{ word }}"}}}
"""


def test_a_stored_run_needs_nothing_that_only_posix_has(tmp_path):
    def command(*words, code=0):
        line = [sys.executable, "-c", WITHOUT_POSIX, *words]
        done = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == code, done.stderr
        return done.stdout + done.stderr

    (tmp_path / "p.yaml").write_text(PIPELINE)
    asked = command("run", "p.yaml", code=3)
    command("answer", re.search(r"q-[0-9a-f]{12}", asked)[0], "word=yes")
    assert (tmp_path / "out.csv").read_text().split() == ["word", "yes"]
