"""Assertions, and the two ways in which a check can end early."""

import contextlib
import time
from collections.abc import Callable

WAIT_SECONDS = 60
"""Only a failing check waits this long."""


class Failure(Exception):
    """A check did not hold."""


class Skipped(Exception):
    """The agent lacks this, or cannot be made to do it here."""


def expect(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        raise Failure(f"{what}: found {found}, wanted {wanted}")


def eventually(check: Callable[[], None]) -> None:
    """Repeats a check until it passes, so that the daemon can catch up."""
    deadline = time.monotonic() + WAIT_SECONDS
    while time.monotonic() < deadline:
        with contextlib.suppress(Failure):
            check()
            return
        time.sleep(0.2)
    check()
