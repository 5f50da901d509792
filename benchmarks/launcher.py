"""Run a command, and write its pid, then its costs, to a file descriptor.

A child's peak memory starts at its parent's, so the parent has to be this small.
"""

import os
import sys
import time

report, command = int(sys.argv[1]), sys.argv[2:]
os.set_inheritable(report, False)
started = time.monotonic()
pid = os.posix_spawn(command[0], command, os.environ)
os.write(report, f"{pid}\n".encode())
_, status, usage = os.wait4(pid, 0)
costs = (started, time.monotonic(), usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024)
os.write(report, " ".join(map(str, (os.waitstatus_to_exitcode(status), *costs))).encode())
