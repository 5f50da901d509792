"""Each report, read back by a real parser."""

import json
import re
from urllib.parse import unquote

import msgspec
import pytest
from junitparser import Error, Failure, JUnitXml
from markdown_it import MarkdownIt

from rollout_watch import Cause, SummaryEvent
from rollout_watch.base.model import Child, Kind, Status
from rollout_watch.output import printable
from rollout_watch.output.reports import FORMATS, ManifestFiles, Run, annotations
from rollout_watch.targets import Target
from tests.output.samples import CRASH, PLAIN, PULL, result, summary
from tests.output.test_safety import NASTY

DEPLOYMENT = Kind("apps", "v1", "Deployment")
FILES = ManifestFiles([Target(DEPLOYMENT, "web", origin="k8s/a,b: 100%.yaml, document 2")])
WEB, API = result("web", causes=(PULL,), hint="check the tag"), result("api", "Failed", causes=(CRASH,))
DB = result("db", "Current", kind="StatefulSet", elapsed=2.5)
MARKUP = [
    "<script>alert(1)</script> <!-- &amp; ]]> <![CDATA[",
    "[link](http://example.com) ![image](x) <http://example.com> www.example.com :tada: @team #1",
    "a | b \\| c \\\\| `code` ``` *em* __strong__ ~~gone~~ $x$ \\",
    "# heading",
    "1. item",
    "- item",
    "> quote",
    "---",
    "first\n\n# second\n```\n| a |",
    NASTY,
]


def run_of(*results, outcome="failed", message="it ended", **fields):
    blocking = tuple(each for each in results if each.elapsed is None)
    objects = tuple(each for each in results if each.object.name is not None)
    return Run(summary(outcome, message, blocking=blocking, **fields), objects, FILES, PLAIN)


def hostile(text):
    causes = (Cause(text, text, 1, logs=text),)
    return run_of(
        result("web", message=text, reason=text, hint=text, causes=causes), message=text, notes=(text,)
    )


def suite_of(run):
    (suite,) = JUnitXml.fromstring(FORMATS["junit"].render(run))
    stated = (suite.tests, suite.failures, suite.errors, suite.skipped)
    suite.update_statistics()
    assert stated == (suite.tests, suite.failures, suite.errors, suite.skipped)
    return suite


def test_junit_has_a_case_for_each_object():
    api, web, db = suite_of(run_of(API, WEB, DB))
    assert (db.classname, db.name, db.time, db.is_passed) == (
        "shop.StatefulSet",
        "shop/statefulset/db",
        2.5,
        True,
    )
    assert (web._elem.get("file"), api._elem.get("file")) == ("k8s/a,b: 100%.yaml", None)
    (failure,) = web.result
    assert (type(failure), failure.type) == (Failure, "ImagePullBackOff")
    assert (
        failure.message == "InProgress: 1 of 3 pods updated; 2 pods: cannot pull registry.example.com/web:v42"
    )
    assert failure.text.splitlines()[1:4] == [
        "- 2 pods: cannot pull registry.example.com/web:v42 (web-1, web-2)",
        "Hint: check the tag",
        "$ kubectl describe pod/web-1 -n shop",
    ]
    assert "  | panic: no db" in api.result[0].text.splitlines()


@pytest.mark.parametrize("results", [(), (DB,), (DB, WEB), (result(None, "NotFound"),)])
@pytest.mark.parametrize(
    ("outcome", "fault"),
    [
        ("failed", Failure),
        ("timeout", Failure),
        ("another", Failure),
        ("error", Error),
        ("interrupted", Error),
    ],
)
def test_junit_is_green_only_if_the_run_was(results, outcome, fault):
    faults = [each for case in suite_of(run_of(*results, outcome=outcome)) for each in case.result]
    assert [(type(each), each.text.endswith("it ended")) for each in faults] == [(fault, True)]


@pytest.mark.parametrize("results", [(), (result("old", "NotFound", elapsed=0.0),)])
def test_junit_of_a_teardown_is_green_and_not_empty(results):
    assert [case.is_passed for case in suite_of(run_of(*results, outcome="ready"))] == [True]


def test_junit_cases_of_one_name_are_told_apart():
    assert [case.name for case in suite_of(run_of(WEB, WEB))] == [
        "shop/deployment/web",
        "shop/deployment/web (2)",
    ]


@pytest.mark.parametrize("text", [*MARKUP, "\x00\x0b\ufffe\uffff"])
def test_junit_keeps_text_as_text(text):
    ((failure,),) = (case.result for case in suite_of(hostile(text)))
    assert failure.text.splitlines()[0] == printable(f"InProgress: {text}")


def tokens_of(run, before=""):
    return (
        MarkdownIt("commonmark")
        .enable(["table", "strikethrough"])
        .parse(before + FORMATS["markdown"].render(run).decode())
    )


def texts(tokens):
    return ["".join(child.content for child in each.children) for each in tokens if each.type == "inline"]


def test_markdown_explains_blockers_and_lists_every_object():
    tokens = tokens_of(run_of(API, WEB, DB, notes=("a note",)), before="<p>earlier, with no line end</p>")
    assert [each.type for each in tokens[:2]] == ["html_block", "heading_open"]
    assert texts(tokens)[:4] == [
        "✗ rollout-watch: it ended",
        "Note: a note",
        "shop/deployment/api is Failed: 1 of 3 pods updated",
        "40 pods: container app keeps crashing with exit code 1 (api-1, ...)",
    ]
    assert texts(tokens)[-5:] == ["✓", "shop/statefulset/db", "Current", "3 of 3 pods updated", "2.5s"]
    assert [each.content for each in tokens if each.type == "fence"] == [
        "starting\npanic: no db\n",
        "kubectl logs pod/api-1 -c app -n shop\n",
        "kubectl describe pod/web-1 -n shop\n",
    ]


def test_markdown_shows_what_a_blocker_owns():
    owner = result("db", children=(Child(WEB.object, Status.FAILED, "Crash", "0 of 1 pods available"),))
    fences = [each.content for each in tokens_of(run_of(owner)) if each.type == "fence"]
    assert fences[0] == "└ deployment/web Failed: 0 of 1 pods available\n"


@pytest.mark.parametrize("text", MARKUP)
def test_markdown_keeps_text_as_text(text):
    def structure(tokens):
        return [(each.type, [c.type for c in each.children or () if c.type != "text"]) for each in tokens]

    tokens = tokens_of(hostile(text))
    assert structure(tokens) == structure(tokens_of(hostile("harmless")))
    assert texts(tokens)[-2] == printable(text).strip()


def test_markdown_leaves_nothing_for_githubs_own_extensions():
    row = FORMATS["markdown"].render(hostile(MARKUP[1])).decode().splitlines()[-1]
    assert re.findall(r"(?<!\\)(?:://|:tada:|@|#)|www\.", row) == []


def test_markdown_of_a_fleet_fits_a_step_summary():
    run = run_of(*(result(f"w{n}", "Current", elapsed=1.0, message="é" * 900) for n in range(5000)), WEB)
    report = FORMATS["markdown"].render(run)
    assert len(report) < 2**19 and b"| shop/deployment/web |" in report
    assert f"And {5001 - report.count(b'| shop/'):,} more objects".encode() in report


def test_json_is_the_summary_with_every_object():
    run = run_of(WEB, DB)
    data = FORMATS["json"].render(run)
    assert msgspec.json.decode(data, type=SummaryEvent) == run.summary
    assert [
        (each["object"]["name"], each["elapsed"], each["file"]) for each in json.loads(data)["objects"]
    ] == [
        ("web", None, "k8s/a,b: 100%.yaml"),
        ("db", 2.5, None),
    ]
    assert json.loads(FORMATS["json"].render(hostile(NASTY)))["message"] == NASTY.replace("\ud800", "\ufffd")


def test_an_object_is_traced_to_its_file():
    node = Kind("", "v1", "Node")
    files = ManifestFiles(
        [
            Target(DEPLOYMENT, "web", origin="any.yaml, document 1"),
            Target(DEPLOYMENT, "web", "billing", origin="billing.json, document 1, item 4"),
            Target(DEPLOYMENT, "api", "billing", origin="billing.json, document 1, item 5"),
            Target(DEPLOYMENT, "piped", origin="standard input, document 1"),
            Target(DEPLOYMENT, "substituted", origin="/dev/fd/63, document 1"),
            Target(node, "one", "ignored", origin="node.yaml, document 1"),
        ]
    )
    asked = [WEB, result("web", namespace="billing"), API, result("piped"), result("substituted")]
    asked.append(result("one", kind="Node", api_version="v1", namespace=None))
    assert [files.of(each.object) for each in asked] == [
        "any.yaml",
        "billing.json",
        None,
        None,
        None,
        "node.yaml",
    ]


def commands_of(run):
    """The properties and text of each annotation."""
    found = [re.fullmatch(r"::error (.*?)::(.*)", line) for line in annotations(run).decode().splitlines()]
    return [
        (
            {key: unquote(value) for key, value in (each.split("=", 1) for each in line[1].split(","))},
            unquote(line[2]),
        )
        for line in found
    ]


def test_an_annotation_for_each_blocker_on_its_file(monkeypatch, tmp_path):
    (api, _), (web, text) = commands_of(run_of(API, WEB, DB))
    assert (api, web) == (
        {"title": "deployment/api"},
        {"file": "k8s/a,b: 100%.yaml", "title": "deployment/web"},
    )
    assert text.startswith("deployment/web InProgress: 1 of 3 pods updated\n- 2 pods: cannot pull")
    monkeypatch.setenv("GITHUB_WORKSPACE", str(tmp_path.parent))
    monkeypatch.chdir(tmp_path)
    assert commands_of(run_of(WEB))[0][0]["file"] == f"{tmp_path.name}/k8s/a,b: 100%.yaml"


def test_annotations_without_blockers_and_with_too_many():
    ending = ({"title": "rollout-watch"}, "it ended")
    assert commands_of(run_of(DB, outcome="ready")) == []
    assert commands_of(run_of(DB, outcome="timeout")) == commands_of(run_of(WEB, outcome="error")) == [ending]
    assert commands_of(run_of(*(result(f"w{n}") for n in range(3000))))[50:] == [ending]


@pytest.mark.parametrize("text", [NASTY, "a%0A::add-mask::b", "\n::stop-commands::x"])
def test_an_annotation_holds_no_other_command(text):
    ((properties, shown),) = commands_of(run_of(result(f"{text},line=1", message=text, hint=text)))
    assert set(properties) == {"title"}
    assert [line for line in shown.splitlines() if re.search(r"^\s*::|##\w*\[", line)] == []
