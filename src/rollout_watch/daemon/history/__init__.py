"""Past and open rollouts, in SQLite."""
