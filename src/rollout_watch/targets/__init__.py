"""Manifests and kubectl-style arguments in, references out. Nothing here needs a cluster."""

from rollout_watch.targets.arguments import parse_arguments, selections
from rollout_watch.targets.files import file_of
from rollout_watch.targets.manifests import read_targets
from rollout_watch.targets.objects import from_objects, one_object
from rollout_watch.targets.saved import Document, read_objects
from rollout_watch.targets.target import Target, check_namespace

__all__ = [
    "Document",
    "Target",
    "check_namespace",
    "file_of",
    "from_objects",
    "one_object",
    "parse_arguments",
    "read_objects",
    "read_targets",
    "selections",
]
