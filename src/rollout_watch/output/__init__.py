"""Events in, bytes out. Nothing here writes anywhere."""

from rollout_watch.output.choice import choose_renderer
from rollout_watch.output.daemon_lines import DaemonRenderer
from rollout_watch.output.json_lines import JsonRenderer, encode_lines
from rollout_watch.output.lines import LineRenderer
from rollout_watch.output.live import LiveRenderer
from rollout_watch.output.options import TextOptions
from rollout_watch.output.renderer import Renderer
from rollout_watch.output.table import TableRenderer
from rollout_watch.output.text import printable

__all__ = [
    "DaemonRenderer",
    "JsonRenderer",
    "LineRenderer",
    "LiveRenderer",
    "Renderer",
    "TableRenderer",
    "TextOptions",
    "choose_renderer",
    "encode_lines",
    "printable",
]
