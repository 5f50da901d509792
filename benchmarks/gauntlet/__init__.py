"""Good and bad releases on a real node, judged by rollout-watch, kubectl and Helm."""
