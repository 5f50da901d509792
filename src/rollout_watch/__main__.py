from rollout_watch.cli import run

run()
