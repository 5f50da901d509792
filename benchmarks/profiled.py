"""Run a Python script under cProfile: `profiled.py OUTPUT SCRIPT ARGS...`."""

import cProfile
import os
import runpy
import sys

output, sys.argv = sys.argv[1], sys.argv[2:]
profile, exit_at_once = cProfile.Profile(), os._exit


def dump_and_exit(code):
    profile.dump_stats(output)
    exit_at_once(code)


# The command skips the interpreter's teardown, and with it the `finally`.
os._exit = dump_and_exit
try:
    profile.runcall(runpy.run_path, sys.argv[0], run_name="__main__")
finally:
    profile.dump_stats(output)
