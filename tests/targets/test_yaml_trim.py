"""The shortcut must never change what is found, or whether the YAML is refused."""

import random

from rollout_watch.base.errors import InputError
from rollout_watch.targets import yaml_reader
from rollout_watch.targets.yaml_trim import trim

WANTED = {"kind": None, "metadata": None}
USUAL = [
    "kind: A",
    "kind: B",
    "metadata:\n  name: a",
    "spec:\n  a: b",
    "data:\n- x",
    "spec: 1",
    "---",
    "# c",
    "",
]
ODD = [
    *(
        'spec: "x',
        'kind: "x',
        'y"',
        'data: y"',
        "  k: 'x",
        "z: y'",
        "spec: [",
        "kind: {",
        "]",
        "}",
        "data: a]",
    ),
    *(
        "spec: |",
        "kind: |+",
        "|",
        "  text",
        " a: b",
        "\tx",
        "- x",
        "-",
        "? k",
        ": v",
        "...",
        "--- |",
        "--- {}",
    ),
    *(
        "spec: &a x",
        "kind: &a y",
        "kind: *a",
        "data: *a",
        "<<: {kind: M}",
        "'kind': Q",
        "spec:",
        "kind:",
        "spec:x",
    ),
    *(
        "spec: a\rkind: R",
        "spec: a\u2028kind: L",
        "spec: b\r",
        "%TAG !e! x",
        "spec: !e!a b",
        "&a",
        "!t",
        "word",
    ),
]


def outcome(text):
    try:
        documents = yaml_reader.read_yaml(text, "f", WANTED)
    except InputError as error:
        return str(error)
    return [
        {key: each[key] for key in WANTED & each.keys()} if isinstance(each, dict) else each
        for each in documents
    ]


def test_unwanted_values_are_dropped():
    assert trim("data:\n  a: '*'\nkind: A\nspec:\n- b\n", WANTED) == "data: []\nkind: A\nspec: []\n"


def test_same_outcome_with_and_without_the_shortcut(monkeypatch, count=10_000):
    choose = random.Random(0)
    texts = [
        "\n".join(
            choose.choice(ODD if choose.random() < 0.35 else USUAL) for _ in range(choose.randint(1, 7))
        )
        for _ in range(count)
    ]
    assert sum(trim(text, WANTED) not in (None, text) for text in texts) > count // 5
    with_shortcut = list(map(outcome, texts))
    monkeypatch.setattr(yaml_reader, "trim", lambda *_: None)
    for text, found in zip(texts, with_shortcut, strict=True):
        assert found == outcome(text), text
