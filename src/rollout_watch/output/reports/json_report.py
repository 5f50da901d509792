"""The summary event, with every object added."""

import msgspec

from rollout_watch.output.json_lines import encode_lines
from rollout_watch.output.reports.run import Run


def json_report(run: Run) -> bytes:
    objects = [{**msgspec.structs.asdict(each), "file": run.files.of(each.object)} for each in run.objects]
    return encode_lines([{**msgspec.structs.asdict(run.summary), "objects": objects}])
