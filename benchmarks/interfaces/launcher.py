"""Runs a command, and adds its seconds, CPU seconds and peak kB as a last line of its errors.

Linux counts a parent's memory towards its child's peak, so the parent has to be this small.
"""

import os
import sys
import time

if __name__ == "__main__":
    started = time.perf_counter()
    *_, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
    took = (time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
    print("\n", *took, file=sys.stderr)
