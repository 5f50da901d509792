"""Kinds that run once, like a Job: for them `Running` is unfinished, and an outcome is final."""

import re
from collections.abc import Iterator

from rollout_watch.base.model import Json
from rollout_watch.rules.conventions.findings import Finding, Weight, finding
from rollout_watch.rules.conventions.words import is_final, tokens, wordset
from rollout_watch.rules.fields import entries, integer

_KIND = re.compile(
    r"(?!Cron|Sched|.*(?:Cron|Session)Job)\w*?"
    r"(Job|JobSet|Run|Workflow|Backup|Restore|Build|Task|Experiment|Migration)"
)
_UNDER_WAY = wordset("""
    accepted active admitted approved assigned created initialised initialized launched running scheduled
    started
""")
_SUCCESS = wordset("complete completed done finished succeeded success successful")
_TIME = re.compile(r"[a-z]+(Time|Timestamp|At)")
_STARTS = wordset("start started")
_ENDS = _SUCCESS | wordset("completion end ended finish stop stopped")
_RETRIES = wordset("restarting retry retrying")


def job_noun(kind: str) -> str:
    """What such a kind calls its work, such as "backup"; empty for any other kind."""
    match = _KIND.fullmatch(kind)
    return match[1].lower() if match else ""


def read_activity(status: Json) -> Iterator[Finding]:
    """Signs of a run under way, for kinds that name no state until it ends."""
    times = {tokens(key)[0] for key, value in status.items() if value and _TIME.fullmatch(str(key))}
    if times & _STARTS and times.isdisjoint(_ENDS):
        yield finding(Weight.DOUBT, "Running", "it has started, and reports no end")
    for key in status:
        if any(integer(part.get("active")) for part in entries(status, key)):
            yield finding(Weight.DOUBT, "Running", f"status.{key}[].active is not 0")


def is_under_way(text: str) -> bool:
    return not _UNDER_WAY.isdisjoint(tokens(text)[-1:])


def is_success(text: str, job: str) -> bool:
    words = _outcome(text, job)
    return len(words) == 1 and words[0] in _SUCCESS


def is_failure(text: str, job: str) -> bool:
    words = [word for word in _outcome(text, job) if word not in ("partially", "validation")]
    return is_final(" ".join(words)) or words in (["canceled"], ["cancelled"])


def is_retry(text: str) -> bool:
    return not _RETRIES.isdisjoint(tokens(text))


def _outcome(text: str, job: str) -> list[str]:
    """ "BackupFailed" speaks of the whole of a backup, where "UploadFailed" may be tried again."""
    return [word for word in tokens(text) if word not in (job, "job")]
