"""How a run ended, for other programs: files for `--report`, and GitHub's annotations."""

from collections.abc import Callable
from typing import NamedTuple

from rollout_watch.output.reports.github import annotations
from rollout_watch.output.reports.json_report import json_report
from rollout_watch.output.reports.junit import junit_report
from rollout_watch.output.reports.markdown import markdown_report
from rollout_watch.output.reports.run import ManifestFiles, Run


class ReportFormat(NamedTuple):
    render: Callable[[Run], bytes]
    appends: bool = False


FORMATS = {
    "junit": ReportFormat(junit_report),
    "markdown": ReportFormat(markdown_report, appends=True),
    "json": ReportFormat(json_report),
}

__all__ = ["FORMATS", "ManifestFiles", "ReportFormat", "Run", "annotations"]
