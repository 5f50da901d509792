"""Measurements of rollout-watch beside its peers. They need Linux; see `python -m benchmarks --help`."""
