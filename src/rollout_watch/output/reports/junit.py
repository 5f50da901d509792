"""JUnit XML with a test case for each object, as GitLab and Jenkins read it."""

from collections import Counter
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from rollout_watch.base.model import Result
from rollout_watch.output.names import label
from rollout_watch.output.reports.run import Run, headline
from rollout_watch.output.standings import problem_of
from rollout_watch.output.text import printable
from rollout_watch.output.wording import cause_text

_SUITE = "rollout-watch"
# These say nothing about the release, which is what JUnit means by an error, as against a failure.
_INCONCLUSIVE = ("error", "interrupted")


def junit_report(run: Run) -> bytes:
    summary = run.summary
    root = Element("testsuites", name=_SUITE)
    # Jenkins takes a timestamp without a zone.
    suite = _add(root, "testsuite", name=_SUITE, timestamp=f"{summary.time:%Y-%m-%dT%H:%M:%S}")
    properties = _add(suite, "properties")
    notes = [("note", note) for note in summary.notes]
    for name, value in ("outcome", summary.outcome), ("message", summary.message), *notes:
        _add(properties, "property", name=name, value=value)

    tag = "error" if summary.outcome in _INCONCLUSIVE else "failure"
    taken: Counter[tuple[str, str]] = Counter()
    for blocker in summary.blocking:
        message = "; ".join([headline(blocker), *map(cause_text, blocker.causes[:1])])
        fault = _add(_case(suite, blocker, run, taken), tag, type=problem_of(blocker), message=message)
        # GitLab shows this text, and not the attributes.
        fault.text = f"{run.explanation(blocker)}\n\n{printable(summary.message)}"
    for result in run.passing:
        _case(suite, result, run, taken)
    # A report is never green unless the run was, and never empty, which Jenkins refuses.
    if not summary.blocking and (summary.outcome != "ready" or not run.objects):
        case = _add(suite, "testcase", classname=_SUITE, name="outcome", time=f"{summary.elapsed:.3f}")
        if summary.outcome != "ready":
            _add(case, tag, type=summary.outcome, message=summary.message).text = printable(summary.message)

    paths = {"tests": "testcase", "failures": "testcase/failure", "errors": "testcase/error"}
    for element in root, suite:
        element.attrib |= {name: str(len(suite.findall(path))) for name, path in paths.items()}
        element.set("time", f"{summary.elapsed:.3f}")
    suite.set("skipped", "0")
    indent(root)
    data: bytes = tostring(root, encoding="utf-8", xml_declaration=True)
    return data + b"\n"


def _case(suite: Element, result: Result, run: Run, taken: Counter[tuple[str, str]]) -> Element:
    ref = result.object
    # Jenkins shows what stands before the dot as a package.
    classname, name = f"{ref.namespace or 'cluster'}.{ref.kind}", label(ref)
    # GitLab drops a case whose name it has seen, and saved objects may share one.
    taken[classname, name] += 1
    name += f" ({taken[classname, name]})" if taken[classname, name] > 1 else ""
    seconds = run.summary.elapsed if result.elapsed is None else result.elapsed
    place = {"file": file} if (file := run.files.of(ref)) else {}
    return _add(suite, "testcase", classname=classname, name=name, time=f"{seconds:.3f}", **place)


def _add(parent: Element, tag: str, **attributes: str) -> Element:
    # XML has no way to write most control characters.
    return SubElement(parent, tag, {name: printable(value) for name, value in attributes.items()})
