"""What a real kubelet and the real controllers wrote during each of `tests.node.releases`.

`make traces` records them anew. A file of `recorded/` has one JSON line for each watch event: the seconds
since `START`, the event's type, and the whole object. `zcat` shows it.
"""
