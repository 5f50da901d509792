"""Which reports a run owes. Their files are opened before anything else is done."""

import os
import stat
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from rollout_watch.base.errors import InputError
from rollout_watch.base.events import SummaryEvent
from rollout_watch.base.model import Report
from rollout_watch.cli.flags import OutputFlags
from rollout_watch.output import TextOptions
from rollout_watch.targets import Target


class ReportFile(NamedTuple):
    format: str
    path: str
    descriptor: int


class Reports:
    def __init__(self, output: OutputFlags) -> None:
        self._wanted = output.reports
        self._annotates = output.format == "text" and os.environ.get("GITHUB_ACTIONS") == "true"
        self._files: list[ReportFile] = []
        self._options = TextOptions()
        self._targets: Sequence[Target] = ()

    def open(self, inputs: Sequence[str]) -> None:
        """One that is bad does not keep the others from saying so."""
        errors = []
        for given in self._wanted:
            try:
                self._files.append(_open(given, [*inputs, *(file.path for file in self._files)]))
            except InputError as error:
                errors.append(error)
        if errors:
            raise errors[0]

    def describe(self, options: TextOptions, targets: Sequence[Target]) -> None:
        self._options, self._targets = options, targets

    def render(self, summary: SummaryEvent, report: Report) -> tuple[bytes, list[tuple[ReportFile, bytes]]]:
        """GitHub's annotations, for stdout, and what goes into each file."""
        if not self._annotates and not self._files:
            return b"", []
        from rollout_watch.output.reports import FORMATS, ManifestFiles, Run, annotations

        run = Run(summary, report.objects, ManifestFiles(self._targets), self._options)
        contents = [(file, FORMATS[file.format].render(run)) for file in self._files]
        return annotations(run) if self._annotates else b"", contents


def unwritable_report(path: str, error: OSError) -> InputError:
    return InputError(f"cannot write the report {path}: {error.strerror}")


def _open(given: str, in_use: Sequence[str]) -> ReportFile:
    from rollout_watch.output.reports import FORMATS

    name, _, path = given.partition("=")
    if name not in FORMATS or path in ("", "-"):
        raise InputError(
            f"--report {given}: expected FORMAT=FILE, where FORMAT is one of {', '.join(FORMATS)}"
        )
    try:
        # Without O_NONBLOCK, a named pipe that nobody reads would hang here.
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND | os.O_NONBLOCK, 0o666)
        if stat.S_ISREG(os.fstat(descriptor).st_mode) and not _is_among(path, ["/dev/stdout", "/dev/stderr"]):
            if _is_among(path, ["/dev/stdin", *in_use]):
                raise InputError(f"--report {given}: that file is also an input, or another report")
            # At once, so that a run which is killed does not leave an earlier run's result behind.
            if not FORMATS[name].appends:
                os.ftruncate(descriptor, 0)
    except OSError as error:
        raise unwritable_report(path, error) from None
    return ReportFile(name, path, descriptor)


def _is_among(path: str, others: Sequence[str]) -> bool:
    for other in others:
        with suppress(OSError):
            if Path(path).samefile(other):
                return True
    return False
