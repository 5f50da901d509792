"""A Job's controller deletes the pod that would tell why it failed."""

import asyncio

from tests.harness.objects import job
from tests.virtual import CRASH, HOLD, MANUAL, MISSING, exited, reasons, running, virtual, virtual_and_real


@virtual_and_real
async def test_a_job_past_its_deadline_keeps_its_cause(scene):
    (blocker,) = (
        await scene.outcome("failed", scene.apply(job, image=MISSING, activeDeadlineSeconds=4))
    ).blocking
    assert (blocker.reason, reasons(blocker)) == ("DeadlineExceeded", ["ImagePullBackOff"])


@virtual
async def test_a_job_past_its_deadline_keeps_the_events_of_its_pod(scene):
    volumes = {"volumes": [{"name": "config", "configMap": {"name": "settings"}}]}
    report = await scene.outcome("failed", scene.apply(job, pod=volumes, activeDeadlineSeconds=30))
    assert reasons(report.blocking[0]) == ["FailedMount"]


@virtual
async def test_a_job_past_its_deadline_names_the_container_that_still_ran(scene):
    report = await scene.outcome("failed", scene.apply(job, image=HOLD, activeDeadlineSeconds=30))
    assert [cause.message for cause in report.blocking[0].causes] == [
        "container app was still running when its Job failed"
    ]


@virtual
async def test_a_job_that_runs_out_of_restarts_keeps_its_cause_and_logs(scene):
    scene.server.pod_log = lambda _: "no database\n"
    task = scene.apply(job, image=CRASH, pod={"restartPolicy": "OnFailure"}, backoffLimit=2)
    wait = await scene.follow(task, logs=True)
    await asyncio.sleep(10)
    scene.kubelet.tick(scene.namespace)
    (cause,) = (await wait.ends("failed")).blocking[0].causes
    assert (cause.reason, cause.logs) == ("CrashLoopBackOff", "no database")
    assert not scene.api.list("Pod")


@virtual
async def test_a_deleted_pod_is_no_cause_of_a_job_that_goes_on(scene):
    wait = await scene.follow(scene.apply(job, image=MANUAL), grace=60)
    (first,) = await scene.pods()
    scene.report(first, {"waiting": {"reason": "ErrImagePull"}})
    await wait.cause("ImagePullBackOff")
    scene.api.delete(first)
    scene.report((await scene.pods())[0], running(), ready=True)
    await asyncio.sleep(100)
    assert (wait.seen[-1].status, wait.seen[-1].causes) == ("InProgress", ())


@virtual
async def test_the_container_that_holds_a_job_open_is_named(scene):
    containers = [{"name": name, "image": MANUAL} for name in ("task", "proxy")]
    task = scene.apply(job, pod={"containers": containers})
    scene.report((await scene.pods())[0], exited(0), running())
    (blocker,) = (await scene.outcome("timeout", task, grace=0, timeout=60)).blocking
    assert [cause.message for cause in blocker.causes] == [
        "container proxy is still running after task has ended"
    ]


@virtual
async def test_a_job_that_is_stopped_just_after_a_restart_keeps_the_crash(scene):
    wait = await scene.follow(
        scene.apply(job, image=MANUAL, pod={"restartPolicy": "OnFailure"}, backoffLimit=1)
    )
    await asyncio.sleep(5)
    scene.report((await scene.pods())[0], running(), ready=True, restarts=1, last=exited(2, after=5))
    (cause,) = (await wait.ends("failed")).blocking[0].causes
    assert cause.message == "container app keeps crashing with exit code 2"


@virtual
async def test_a_job_whose_pods_are_long_gone_has_their_events(scene):
    task = scene.apply(job, image=MISSING, activeDeadlineSeconds=30)
    await asyncio.sleep(300)
    (cause,) = (await scene.outcome("failed", task)).blocking[0].causes
    assert cause.message.startswith(f'Failed to pull image "{MISSING}"')


@virtual
async def test_a_job_does_not_get_the_events_of_an_earlier_namesake(scene):
    earlier = scene.apply(job, image=MISSING)
    await asyncio.sleep(60)
    scene.api.delete(earlier)
    task = scene.apply(job, image=HOLD, activeDeadlineSeconds=30)
    await asyncio.sleep(60)
    assert (await scene.outcome("failed", task)).blocking[0].causes == ()
