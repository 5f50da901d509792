"""Events in, bytes out. Nothing here writes anywhere."""

from rollout_watch.output.json_lines import JsonRenderer
from rollout_watch.output.lines import LineRenderer
from rollout_watch.output.live import LiveRenderer
from rollout_watch.output.renderer import Renderer, choose_renderer
from rollout_watch.output.table import TableRenderer
from rollout_watch.output.text import printable

__all__ = [
    "JsonRenderer",
    "LineRenderer",
    "LiveRenderer",
    "Renderer",
    "TableRenderer",
    "choose_renderer",
    "printable",
]
