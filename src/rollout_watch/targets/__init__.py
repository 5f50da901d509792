"""Manifests and kubectl-style arguments in, references out. Nothing here needs a cluster."""

from rollout_watch.targets.arguments import parse_arguments
from rollout_watch.targets.duration import format_duration, parse_duration
from rollout_watch.targets.manifests import read_targets
from rollout_watch.targets.objects import from_objects
from rollout_watch.targets.saved import Document, read_objects
from rollout_watch.targets.selector import Selector
from rollout_watch.targets.target import Kind, Target, check_namespace

__all__ = [
    "Document",
    "Kind",
    "Selector",
    "Target",
    "check_namespace",
    "format_duration",
    "from_objects",
    "parse_arguments",
    "parse_duration",
    "read_objects",
    "read_targets",
]
