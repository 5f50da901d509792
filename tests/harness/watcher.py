"""A thread that lists and watches one collection, through API server restarts."""

import socket
import threading
from contextlib import closing, suppress
from http.client import HTTPException

import msgspec

from tests.harness.api import Api, ApiError


class Watcher(threading.Thread):
    """Calls `handle(event_type, object)`. If the server fails it, everything is delivered again."""

    def __init__(self, api: Api, path: str, handle) -> None:
        super().__init__(name=f"watch {path}", daemon=True)
        self._api, self._path, self._handle = api, path, handle
        self._stopping = threading.Event()
        self._socket = None
        self._error = None

    def run(self) -> None:
        while not self._stopping.is_set():
            try:
                self._list_and_watch()
            except (OSError, HTTPException, ApiError, msgspec.DecodeError) as error:
                if isinstance(error, ApiError) and error.status in (400, 422):
                    self._error = error
                    raise
                self._stopping.wait(0.2)
            except Exception as error:
                self._error = error
                raise

    def stop(self) -> None:
        self._stopping.set()
        while self.is_alive():
            if self._socket:
                with suppress(OSError):
                    # Beneath TLS, whose state belongs to the reading thread.
                    socket.socket.shutdown(self._socket, socket.SHUT_RDWR)
            self.join(0.05)
        if self._error:
            raise self._error

    def _list_and_watch(self) -> None:
        listing = self._api.request("GET", self._path)
        for item in listing["items"]:
            self._handle("ADDED", item)
        query = f"?watch=true&resourceVersion={listing['metadata']['resourceVersion']}"
        with closing(self._api.connect(timeout=None)) as connection:
            connection.request("GET", self._path + query, headers=self._api.headers)
            self._socket = connection.sock
            response = connection.getresponse()
            if response.status != 200:
                raise ApiError(response.status, self._path)
            for event in map(msgspec.json.decode, response):
                if event["type"] == "ERROR" or self._stopping.is_set():
                    return
                self._handle(event["type"], event["object"])
