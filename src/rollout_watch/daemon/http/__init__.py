"""The daemon's routes, and who may use them."""
