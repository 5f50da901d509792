import re
from pathlib import Path

import pytest
from kubernetes_asyncio import client

from rollout_watch.base.errors import InputError
from rollout_watch.base.model import Kind
from rollout_watch.base.selector import Selector
from rollout_watch.targets import Target, from_objects
from tests.targets.samples import as_dict, as_list, manifest, save

DEPLOYMENT = Kind("apps", "v1", "Deployment")


def convert(objs, selector=None, select_all=False):
    return from_objects(objs, selector=selector, select_all=select_all)


def deployment(name, **metadata):
    return client.V1Deployment(metadata=client.V1ObjectMeta(name=name, **metadata))


def test_a_mix():
    objs = [
        "deploy/a",
        as_list(as_dict("b")),
        client.V1DeploymentList(items=[deployment("c")]),
        Target("ds", "d"),
    ]
    assert [(target.type, target.name) for target in convert(iter(objs))] == [
        ("deploy", "a"),
        (Kind("", "v1", "ConfigMap"), "b"),
        (DEPLOYMENT, "c"),
        ("ds", "d"),
    ]


@pytest.mark.parametrize("obj", ["deploy/a", as_dict("a"), deployment("a"), Target("ds", "a")])
def test_one_instead_of_an_iterable(obj):
    assert [target.name for target in convert(obj)] == ["a"]


def test_paths(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, file in (("a", "k8s/a.yaml"), ("b", "k8s/b.yml"), ("c", "-")):
        save(tmp_path, manifest(name), file)
    assert [target.name for target in convert(Path("k8s"))] == ["a", "b"]
    assert [target.name for target in convert([Path("-"), "ds/d"])] == ["c", "d"]
    with pytest.raises(InputError, match=r"no objects in .*app\.yaml"):
        convert([Path("k8s"), Path(save(tmp_path, ""))])
    with pytest.raises(InputError, match="cannot read absent"):
        convert(Path("absent"))


def test_a_model_gives_its_version():
    assert convert([deployment("a", namespace="shop", uid="u", generation=4)]) == [
        Target(DEPLOYMENT, "a", "shop", uid="u", generation=4, origin="objs[0]")
    ]


def test_a_selector_filters_objects_and_selects_among_types():
    objs = [deployment("a", labels={"app": "x"}), deployment("b"), as_dict("c"), "sts"]
    assert [(target.name, target.selector) for target in convert(objs, "app=x")] == [
        ("a", None),
        (None, Selector.parse("app=x")),
    ]


def test_every_model_that_the_client_can_watch_has_its_type_inferred():
    checked = 0
    for api_name in filter(re.compile(r"\w+V\d\w*Api").fullmatch, dir(client)):
        for name, method in vars(getattr(client, api_name)).items():
            if not re.fullmatch(r"list_\w+_with_http_info", name):
                continue
            texts = [text for text in method.__code__.co_consts if isinstance(text, str)]
            path = next(text for text in texts if text.startswith("/api"))
            class_name = next(text for text in texts if re.fullmatch(r"\w+List", text)).removesuffix("List")
            cls = getattr(client, getattr(client, f"{class_name}List").openapi_types["items"][5:-1])
            model = cls.__new__(cls)
            model._api_version = model._kind = None
            model._metadata = client.V1ObjectMeta(name="a")
            kind = convert(model)[0].type
            assert path.startswith(f"/apis/{kind.group}/{kind.version}/" if kind.group else "/api/v1/")
            assert class_name.endswith(kind.kind)
            checked += 1
    assert checked > 80


@pytest.mark.parametrize(
    ("objs", "message"),
    [
        ([], "no objects"),
        (None, "not NoneType"),
        ([as_dict("a"), 7], r"objs\[1\]: .*not int"),
        ([{"apiVersion": "v1", "kind": "Pod"}], r"objs\[0\]: .*no metadata.name"),
        (client.V1Deployment(), "no metadata.name"),
        (client.V1PodTemplateSpec(), "cannot tell the type"),
        (Target("ds", ".."), "cannot be an object's name"),
        ("deploy", "names no object"),
        (deployment("a").to_dict(), "snake case.*pass the model itself"),
        (client.V1Deployment, "not type"),
    ],
)
def test_refusals(objs, message):
    with pytest.raises(InputError, match=message):
        convert(objs)
