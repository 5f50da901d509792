import pytest

from rollout_watch.base.errors import InputError
from rollout_watch.base.selector import Selector
from rollout_watch.targets import Target, check_namespace, parse_arguments


def parse(words, selector=None, select_all=False):
    return parse_arguments(words.split(), selector=selector, select_all=select_all)


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("deploy/web ds/agent deploy/web", "deploy/web ds/agent"),
        ("deploy web api", "deploy/web deploy/api"),
        ("deploy,sts web", "deploy/web sts/web"),
        ("sts.apps.kruise.io/db", "sts.apps.kruise.io/db"),
        ("clusterrole system:controller:x", "clusterrole/system:controller:x"),
    ],
)
def test_names(words, expected):
    assert parse(words) == [Target(*pair.split("/")) for pair in expected.split()]


def test_selections():
    selector = Selector.parse("app=x")
    assert parse("deploy,sts", "app == x") == [
        Target(type_, selector=selector) for type_ in ("deploy", "sts")
    ]
    assert parse("deploy", select_all=True) == [Target("deploy")]


@pytest.mark.parametrize(
    ("words", "options", "message"),
    [
        ("", {}, "no targets"),
        ("deploy", {}, "deploy/NAME.*-l SELECTOR or --all"),
        ("app.yaml", {}, "put -f before it"),
        ("./k8s/app.yaml", {}, "put -f before it"),
        ("deploy/web api", {}, "'api' has no type"),
        ("deploy ds/agent", {}, "'deploy' has no type"),
        ("deploy,sts/web", {}, "takes one type"),
        ("deploy,,sts web", {}, "not a resource type"),
        ("/web", {}, "not a resource type"),
        ("deploy web", {"selector": "a=b"}, "cannot be combined with a selector"),
        ("deploy/web", {"select_all": True}, "cannot be combined with --all"),
        ("deploy", {"selector": "a=b", "select_all": True}, "not both"),
        ("deploy", {"selector": ""}, "not empty"),
    ],
)
def test_refusals(words, options, message):
    with pytest.raises(InputError, match=message):
        parse(words, **options)


@pytest.mark.parametrize("name", ["", ".", "..", "a/b", "a%2fb", "a\nb", "a\x1b", "a\x85", "a\udc80"])
def test_a_name_cannot_alter_a_path(name):
    for words in (["deploy", name], [f"deploy/{name}"]):
        with pytest.raises(InputError) as caught:
            parse_arguments(words, selector=None, select_all=False)
        assert str(caught.value).isprintable()


def test_namespaces():
    assert check_namespace("kube-system") == "kube-system"
    for text in ("", "..", "a/b", "Shop", "a\n", "-a", "a" * 64):
        with pytest.raises(InputError, match="not a namespace name"):
            check_namespace(text)
