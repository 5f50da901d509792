"""How long the containers of a ready object have stayed up."""

import math
from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from rollout_watch.base.model import Cause
from rollout_watch.diagnosis.facts import Pod
from rollout_watch.diagnosis.pods import PodCauses


class Uptime(Struct, frozen=True):
    """Times are the server's. With no pods, the defaults hold nothing back."""

    # Since when all the containers of one ready pod have run.
    since: float = -math.inf
    # When every container that has crashed will have outlived that run.
    outlived_at: float = -math.inf
    # Of the containers that are failing their liveness probe, the least age at which one began to.
    failing_from_age: float = math.inf
    # A container is down after a crash.
    is_crashing: bool = False
    causes: tuple[Cause, ...] = ()
    # A stream behind it is out of sync.
    is_stale: bool = False
    is_forbidden: bool = False


def measure(pods: Iterable[Pod], causes: PodCauses, *, decisive: bool, one_of_many: bool = True) -> Uptime:
    """It also adds the causes of the pods that are ready. Only `decisive` pods count as crashing."""
    starts: list[float] = []
    outlived_at, failing_from_age, is_crashing, has_pods = -math.inf, math.inf, False, False
    for pod in (pod for pod in pods if pod.ended is None):
        has_pods = True
        running = [each for each in pod.containers if each.running]
        crashed = [each for each in running if each.crashed_after is not None]
        is_crashing |= decisive and any(
            each.step == "run" and each.fatal and each.active for each in pod.symptoms
        )
        for each in crashed:
            outlived_at = max(outlived_at, each.started + (each.crashed_after or 0.0))
        if pod.ready:
            starts.append(max((each.started for each in running), default=0.0) or pod.unready_since)
            failing_from_age = min(failing_from_age, causes.add_liveness(pod, one_of_many=one_of_many))
            if crashes := tuple(each.past_crash for each in crashed if each.past_crash):
                causes.add_symptoms(
                    replace(pod, symptoms=crashes), decisive=decisive, one_of_many=one_of_many
                )
    since = min(starts, default=math.inf if has_pods and decisive else -math.inf)
    return Uptime(since, outlived_at, failing_from_age, is_crashing)
