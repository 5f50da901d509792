"""The same files, words and selectors, given to kubectl and a real API server."""

import json
from urllib.parse import quote

import pytest

from rollout_watch.base.errors import InputError
from rollout_watch.base.selector import Selector
from rollout_watch.targets import parse_arguments, read_objects, read_targets
from tests.harness import ApiError, objects
from tests.targets.samples import BROKEN, SAVED, as_dict, as_list, manifest, save

LABELS = {
    "none": {},
    "one": {"a": "1"},
    "ten": {"a": "10", "example.com/b": "x"},
    "blank": {"a": "", "in": "notin"},
    "word": {"a": "x", "b": "Y_z.0"},
}
SELECTORS = [
    *("a", "!a", "a=1", "a==1", "a!=1", "a=", "a!=", "a=,in", " a = x , b ", "example.com/b=x", "b=Y_z.0"),
    *("a in (1,10)", "a notin (1, x)", "a in ()", "a in (,1)", "a in (1,)", "a in(x)", "in in (notin)", "in"),
    *("a>1", "a<10", "a>01", "a,!b,a!=10", "in=notin", "a=1,a=10"),
    *(",", "a,", ",a", "a b", "a=1 b", "a===1", "!a=1", "!", "=1", "a in", "a in 1", "a in (1", "a in (1 2)"),
    *(
        "ain(1)",
        "a>x",
        "a>",
        "a>-1",
        "a>=1",
        "a=-",
        "a=b/c",
        "A.com/b",
        "/b",
        "a/b/c",
        "a=é",
        "a=" + "x" * 64,
    ),
]


@pytest.fixture(scope="module")
def labelled(bare_cluster):
    namespace = bare_cluster.create_namespace()
    items = as_list(*(as_dict(name, labels=labels) for name, labels in LABELS.items()))
    bare_cluster.kubectl("create", "-n", namespace, "-f", "-", input=json.dumps(items))
    return namespace


def found_by_kubectl(cluster, *arguments, output="name"):
    options = ("--dry-run=client", "--validate=false", "-o", output)
    return cluster.kubectl("create", *options, *arguments, check=False)


def test_the_same_objects_in_a_directory_of_saved_forms(bare_cluster, tmp_path):
    paths = {case: save(tmp_path, content, f"{case}/app.yaml") for case, (content, _) in SAVED.items()}
    theirs = found_by_kubectl(bare_cluster, "-R", "-f", tmp_path)
    assert theirs.stderr == ""
    ours = [
        f"configmap/{target.name}"
        for case in sorted(paths)
        for target in read_targets([paths[case]], recursive=False, selector=None)
    ]
    assert ours == theirs.stdout.split()


def test_kubectl_refuses_what_we_refuse(bare_cluster, tmp_path):
    # kubectl minds an empty file only if it is alone, and a missing apiVersion only when it validates.
    cases = BROKEN.keys() - {"empty", "no-api-version"}
    paths = [save(tmp_path, BROKEN[case][0], f"{case}.yaml") for case in cases]
    errors = found_by_kubectl(bare_cluster, "-f", tmp_path).stderr
    assert [path for path in paths if path not in errors] == []


def test_scalars_mean_the_same(bare_cluster, tmp_path):
    scalars = (
        "y, No, oN, ~, '~', =, 1:30, 2024-01-02, 2024-01-02T03:04:05Z, 0755, 0o17, 089, 0x1F, 0b11, 1_000, "
        "-3, +3, 3.0, .5, 1e3, 1.5e-3, 1.2.3, 500m, 1e999, !!str 1, !!int '1', !!binary aGk=, !x 1, "
        "{1: a, on: b, 1.5: c}"
    )
    path = save(tmp_path, manifest("a", f"values: [{scalars}]\n"))
    theirs = json.loads(found_by_kubectl(bare_cluster, "-f", path, output="json").stdout)
    assert read_objects([path], recursive=False)[0].object["values"] == theirs["values"]


@pytest.mark.parametrize("output", [(), ("-o", "name"), ("-o", "json"), ("-o", "yaml")])
def test_the_output_of_apply(bare_cluster, tmp_path, output):
    namespace = bare_cluster.create_namespace()
    manifests = f"{manifest('a')}---\n{manifest('b')}"
    printed = bare_cluster.kubectl("apply", "-n", namespace, "-f", "-", *output, input=manifests).stdout
    targets = read_targets([save(tmp_path, printed)], recursive=False, selector=None)
    assert [target.name for target in targets] == ["a", "b"]
    whole_objects = "json" in output or "yaml" in output
    assert {target.namespace for target in targets} == {namespace if whole_objects else None}


def test_the_output_of_rollout_restart_and_of_delete(bare_cluster, tmp_path):
    namespace = bare_cluster.create_namespace()
    for name in "abc":
        bare_cluster.api.create(objects.deployment(name, namespace))
    for command in ("rollout restart deploy -o yaml", "delete deploy --all"):
        printed = save(tmp_path, bare_cluster.kubectl(*command.split(), "-n", namespace).stdout)
        targets = read_targets([printed], recursive=False, selector=None, deleting=True)
        assert [(target.namespace, target.name) for target in targets] == [
            (namespace, name) for name in "abc"
        ]


@pytest.mark.parametrize(
    "words",
    ["cm one ten", "cm/one cm/ten", "cm, cm one", "cm/one ten", "cm cm/one", "cm,cm/one", "cm/", "cm/a/b"],
)
def test_the_same_words_are_taken(bare_cluster, labelled, words):
    theirs = bare_cluster.kubectl("get", "-n", labelled, "-o", "name", *words.split(), check=False)
    try:
        targets = parse_arguments(words.split(), selector=None, select_all=False)
    except InputError:
        assert theirs.returncode
    else:
        assert [f"configmap/{target.name}" for target in targets] == theirs.stdout.split()


@pytest.mark.parametrize("text", SELECTORS)
def test_selectors_match_as_on_the_server(bare_cluster, labelled, text):
    def on_server(selector):
        path = f"/api/v1/namespaces/{labelled}/configmaps?labelSelector={quote(selector)}"
        return {item["metadata"]["name"] for item in bare_cluster.api.request("GET", path)["items"]}

    try:
        selector = Selector.parse(text)
    except InputError:
        with pytest.raises(ApiError, match="400"):
            on_server(text)
    else:
        ours = {name for name, labels in LABELS.items() if selector.matches(labels)}
        assert ours == on_server(text) == on_server(selector.text)
