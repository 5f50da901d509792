from rollout_watch.output import TableRenderer
from tests.output.samples import CRASH, PLAIN, PULL, result, status, summary


def test_a_table_of_every_object_when_the_summary_arrives():
    renderer = TableRenderer(PLAIN)
    kruise = status("db", "Current", kind="StatefulSet", api_version="apps.kruise.io/v1beta1", assumed=True)
    assert (
        renderer.feed(
            [status("api"), kruise, status("api", "Failed", previous="InProgress", causes=(CRASH,))]
        )
        == b""
    )
    assert renderer.feed(
        [summary("failed", "1 failed", blocking=(result("api", "Failed", causes=(CRASH,)),))]
    ).decode().splitlines() == [
        "NAME                           STATUS       MESSAGE",
        "deployment/api                 Failed       1 of 3 pods updated",
        "  - 40 pods: container app keeps crashing with exit code 1 (api-1, ...)",
        "    | starting",
        "    | panic: no db",
        "statefulset.apps.kruise.io/db  Current      3 of 3 pods updated (assumed)",
        "",
        "✗ 1 failed",
        "",
        "  ✗ deployment/api Failed: 1 of 3 pods updated",
        "    $ kubectl logs pod/api-1 -c app -n shop",
    ]


def test_saved_objects_that_share_a_name_each_get_a_row():
    text = TableRenderer(PLAIN).feed([status("web", "Failed"), status("web", "Current"), summary()])
    assert text.count(b"deployment/web") == 2


def test_a_cause_is_spelled_out_once():
    events = [status("web", causes=(PULL,)), status("api", causes=(PULL, CRASH)), summary()]
    assert TableRenderer(PLAIN).feed(events).decode().splitlines()[1:5] == [
        "deployment/web  InProgress   1 of 3 pods updated",
        "  - 2 pods: cannot pull registry.example.com/web:v42 (web-1, web-2)",
        "deployment/api  InProgress   1 of 3 pods updated; ImagePullBackOff as for deployment/web",
        "  - 40 pods: container app keeps crashing with exit code 1 (api-1, ...)",
    ]
