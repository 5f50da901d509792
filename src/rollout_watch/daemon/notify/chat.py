"""Any other receiver, through Apprise: a digest that people read."""

import logging
from collections.abc import Sequence
from functools import partial

from anyio import to_thread

from rollout_watch.base.errors import InputError
from rollout_watch.daemon.notify.digest import digest
from rollout_watch.daemon.notify.outbox import DeliveryError
from rollout_watch.daemon.records import RolloutRecord

_SEVERITIES = {"failed": "failure", "stuck": "warning", "recovered": "success", "completed": "success"}


class ChatReceiver:
    takes_digests = True

    def __init__(self, url: str) -> None:
        try:
            import apprise
        except ImportError:
            raise InputError(
                "a scheme other than http(s) needs the extra rollout-watch[notify]: "
                "in a clone, pip install '.[notify]'"
            ) from None
        # Apprise's messages quote URLs and replies, and mask only what they guess to be secret.
        logger = logging.getLogger("apprise")
        logger.handlers, logger.propagate = [logging.NullHandler()], False
        try:
            service = apprise.Apprise.instantiate(url, apprise.AppriseAsset(app_id="rollout-watch"))
        except Exception:
            service = None
        if service is None:
            raise InputError("Apprise does not know its scheme, or the rest is not as that service needs it")
        self._service = service

    async def send(self, records: Sequence[RolloutRecord]) -> None:
        title, body = digest(records)
        phases = {record.phase for record in records}
        severity = next((word for phase, word in _SEVERITIES.items() if phase in phases), "info")
        notify = partial(
            self._service.notify, title=title, body=body, notify_type=severity, body_format="text"
        )
        try:
            delivered = await to_thread.run_sync(notify, abandon_on_cancel=True)
        except Exception as error:
            raise DeliveryError(f"{type(error).__name__} in Apprise") from None
        if not delivered:
            raise DeliveryError(f"{self._service.service_name} could not be reached, or refused the message")
