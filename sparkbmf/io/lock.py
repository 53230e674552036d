"""A lock that is a file, and that expires when its holder stops renewing it."""

import json
import os
import socket
import threading
import time
import uuid
from contextlib import suppress

from sparkbmf.engine.files import Files
from sparkbmf.errors import InputError, JobError
from sparkbmf.progress import log

RENEWAL_SECONDS = 3.0
EXPIRY_SECONDS = 45.0


class Lock:
    """Contenders watch the file change rather than read its time, so clocks need not agree."""

    def __init__(self, files: Files, path: str, guarded: str) -> None:
        self.token = uuid.uuid4().hex
        self._files, self._path, self._guarded = files, path, guarded
        self._released = threading.Event()
        self._renewing = threading.Lock()

    def acquire(self) -> None:
        while True:
            try:
                self._files.write(self._path, self._content(), exclusive=True)
                break
            except FileExistsError:
                self._outwait_holder()
        threading.Thread(target=self._renew_until_released, daemon=True).start()

    def is_held(self) -> bool:
        with self._renewing:
            return self._holder().get("token") == self.token

    def confirm(self) -> None:
        if not self.is_held():
            raise JobError(f"another run took over {self._guarded} while this one was stalled")

    def release(self) -> None:
        self._released.set()
        if self.is_held():
            self._files.delete(self._path)

    def _content(self) -> bytes:
        holder = {"token": self.token, "host": _host(), "pid": os.getpid(), "time": time.time()}
        return json.dumps(holder).encode()

    def _holder(self) -> dict:
        try:
            return json.loads(self._files.read(self._path))
        except (FileNotFoundError, ValueError):  # gone, or caught in the middle of a write
            return {}

    def _outwait_holder(self) -> None:
        first = self._holder()
        if not _is_dead(first):
            log.info("%s is locked: checking whether that run is alive", self._guarded)
            deadline = time.monotonic() + (EXPIRY_SECONDS if first else 2 * RENEWAL_SECONDS)
            while time.monotonic() < deadline:
                time.sleep(RENEWAL_SECONDS / 10)
                if not self._files.exists(self._path):
                    return
                if (now := self._holder()) and now != first:
                    raise InputError(
                        f"another run (process {now['pid']} on {now['host'].split()[0]}) is "
                        f"writing {self._guarded}: wait for it, or choose another output"
                    )
        self._files.delete(self._path)

    def _renew_until_released(self) -> None:
        while not self._released.wait(RENEWAL_SECONDS):
            # One failed renewal is harmless, and `confirm` notices a lock that was lost.
            with self._renewing, suppress(OSError):
                if not self._released.is_set() and self._holder().get("token") == self.token:
                    self._files.write(self._path, self._content())


def _host() -> str:
    """Names the place where our process ids mean something: containers can share a host name."""
    namespace = "/proc/self/ns/pid"
    return f"{socket.gethostname()} {os.readlink(namespace) if os.path.islink(namespace) else ''}"


def _is_dead(holder: dict) -> bool:
    if holder.get("host") != _host() or os.name != "posix":
        return False
    try:
        os.kill(holder["pid"], 0)  # signal 0 only asks
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    return False
