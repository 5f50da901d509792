"""Manifests as people save them. Each comes with the names that are in it."""

import codecs
import json


def manifest(name, more=""):
    return f"apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\n{more}"


def as_dict(name, **metadata):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, **metadata}}


def as_list(*items):
    return {"apiVersion": "v1", "kind": "List", "items": list(items)}


HEAD = "apiVersion: v1\nkind: ConfigMap\n"
TWO = manifest("a", "data:\n  k: v\n") + "---\n" + manifest("b")
A, B = json.dumps(as_dict("a")), json.dumps(as_dict("b"))

SAVED = {
    "helm": (f"---\n# Source: x\n---\n\n{manifest('a')}--- # next\n{manifest('b')}...\n---\n", "a b"),
    "null-document": (f"null\n---\n{manifest('a')}", "a"),
    "crlf": (TWO.replace("\n", "\r\n"), "a b"),
    "bom": (codecs.BOM_UTF8 + TWO.encode(), "a b"),
    "joined-boms": (f"\ufeff{manifest('a')}---\n\ufeff{manifest('b')}", "a b"),
    "utf-16-le": (codecs.BOM_UTF16_LE + TWO.encode("utf-16-le"), "a b"),
    "utf-16-be": (codecs.BOM_UTF16_BE + A.encode("utf-16-be"), "a"),
    "comment-touching-separator": (f"{manifest('a')}---# next\n{manifest('b')}", "a b"),
    "json-joined": (A + B, "a b"),
    "json-lines": (f"{A}\n{B}\n", "a b"),
    "json-tabs": (json.dumps(as_dict("a"), indent="\t"), "a"),
    "json-with-separators": (f"{A}\n---\n{B}\n", "a b"),
    "flow-yaml": ("{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}", "a"),
    "list": (json.dumps(as_list(as_dict("a"), as_dict("b"))), "a b"),
    "typed-list": ("apiVersion: v1\nkind: ConfigMapList\nitems:\n- metadata: {name: a}\n", "a"),
    "empty-list": (f"apiVersion: v1\nkind: List\nitems: []\n---\n{manifest('a')}", "a"),
    "anchor-in-skipped-part": (f"{HEAD}data:\n  k: &n a\nmetadata:\n  name: *n\n", "a"),
    "anchor-redefined": (f"{HEAD}x: &n a\ndata:\n  k: &n b\nmetadata:\n  name: *n\n", "b"),
    "merge": (f"{HEAD}data: &m {{name: a}}\nmetadata:\n  <<: *m\n", "a"),
    "merge-then-key": (f"{HEAD}data: &m {{name: a}}\nmetadata:\n  <<: *m\n  name: b\n", "b"),
    "key-then-merge": (f"{HEAD}data: &m {{name: a}}\nmetadata:\n  name: b\n  <<: *m\n", "a"),
    "merge-of-several": (f"{HEAD}metadata:\n  <<: [{{name: a}}, {{name: b}}]\n", "a"),
    "merge-at-the-top": ("<<: {apiVersion: v1, kind: ConfigMap}\nmetadata: {name: a}\n", "a"),
    "quoted-merge-key": (manifest("a", "  '<<': {name: b}\n"), "a"),
    "repeated-key": (manifest("a", "data: {}\nmetadata:\n  name: b\n"), "b"),
    "key-inside-a-string": (manifest("a", 'data:\n  k: "x\nmetadata: {name: b}\nz: y"\n'), "a"),
    "manifest-inside-a-block": (manifest("a", "data:\n  k: |\n    ---\n    kind: Pod\n"), "a"),
    "bare-equals-and-tags": (manifest("a", "data:\n  k: =\n  l: !Ref x\n"), "a"),
    "date-as-name": (manifest("2024-01-02"), "2024-01-02"),
    "version-as-name": (manifest("1.2.3"), "1.2.3"),
    "tagged-name": (manifest("!!str 123"), "123"),
}

# What kubectl refuses too, and a part of our message.
BROKEN = {
    "empty": ("# nothing\n---\n", "no objects in"),
    "bad-indent": (TWO + "data:\n  a: b\n c: d\n", "document 2, line 14: broken YAML"),
    "open-quote": (manifest("a", 'data:\n  k: "hunter2\n'), "scalar that starts on line 6"),
    "tab": (manifest("a", "data:\n\tk: hunter2\n"), "line 6: .*not tabs"),
    "markdown": (f"```yaml\n{manifest('a')}```\n", "line 1: .*Markdown"),
    "template": (manifest("{{ .Release.Name }}"), "render it first"),
    "unknown-alias": (manifest("a", "data:\n  k: *hunter2\n"), "line 6: an alias"),
    "alias-to-other-document": (manifest("&n a") + "---\n" + manifest("*n"), "document 2, line 9: an alias"),
    "alias-inside-its-anchor": (manifest("a", "data: &d {k: *d}\n"), "line 5: an alias"),
    "merge-of-text": (manifest("a", "  <<: hunter2\n"), "line 5: a merge key"),
    "control-character": (manifest("a", "data:\n  k: hunter2\x01\n"), "line 6: .*control characters"),
    "cut-json": (f'{A}\n{B}\n{{"data": "hunter2', "document 3, line 3: broken JSON"),
    "json-array": (f"[{A}]", "document 1: .*found a list"),
    "prose": ("hunter2\n", "document 1: .*found a plain value"),
    "no-kind": (
        f"{manifest('a')}---\napiVersion: v1\nmetadata: {{name: b}}\n",
        "document 2: kind is missing",
    ),
    "only-a-spec": (f"{manifest('a')}---\nspec:\n  a: b\n", "document 2: kind is missing"),
    "no-api-version": ("kind: ConfigMap\nmetadata: {name: a}\n", "document 1: apiVersion is missing"),
    "odd-api-version": (manifest("a").replace("v1", "a/../v1"), "apiVersion 'a/../v1'"),
    "number-as-name": (manifest("123"), "metadata.name is not text; put it in quotes"),
    "no-as-namespace": (manifest("a", "  namespace: no\n"), "metadata.namespace is not text"),
    "metadata-as-list": (f"{HEAD}metadata: [a]\n", "metadata is not a mapping"),
    "text-as-item": (json.dumps(as_list(as_dict("a"), "b")), "document 1, item 2: expected"),
}


def save(folder, content, name="app.yaml"):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return str(path)
