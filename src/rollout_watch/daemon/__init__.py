"""One process that reports on a cluster, and lets others share its streams over HTTP."""
