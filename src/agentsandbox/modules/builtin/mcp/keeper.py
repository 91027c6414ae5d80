"""Runs a stdio server, and kills all that is left of it once it or our own process has ended.

The end of its input asks a server to exit, but a busy one does not look, and none answers for its
children. This file runs as a small process of its own, which leads the server's process group.
"""

import os
import signal
import subprocess
import sys
import threading
import time

_POLL_SECONDS = 0.2
_GRACE_SECONDS = 2


def _keep(owner: int, command: list[str]) -> None:
    # A handler, since the server would inherit SIG_IGN.
    signal.signal(signal.SIGTERM, lambda *_: None)
    try:
        server = subprocess.Popen(command)
    except OSError as error:
        sys.exit(f"it cannot be started: {error.strerror}")
    # Or a server that closes its end of a pipe would seem to have it open.
    os.close(0)
    os.close(1)
    waiter = threading.Thread(target=server.wait)
    waiter.start()
    while waiter.is_alive() and os.getppid() == owner:
        waiter.join(_POLL_SECONDS)
    waiter.join(_GRACE_SECONDS)
    if waiter.is_alive():
        os.killpg(os.getpid(), signal.SIGTERM)
        time.sleep(_POLL_SECONDS)
    os.killpg(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    _keep(int(sys.argv[1]), sys.argv[2:])
