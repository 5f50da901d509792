"""`wait --server`. It uses no event loop: importing one takes longer than the whole of a short wait."""
