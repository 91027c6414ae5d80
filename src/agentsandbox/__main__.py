"""The `agentsandbox` command, and `python -m agentsandbox`."""

import os
import signal


def main() -> None:
    # Until the command line has loaded there is nothing to clean up, and a KeyboardInterrupt
    # inside an import would print a traceback.
    signal.signal(signal.SIGINT, lambda *_: os._exit(128 + signal.SIGINT))
    import agentsandbox.public  # noqa: F401
    from agentsandbox.cli import main as command_line

    command_line()


if __name__ == "__main__":
    main()
