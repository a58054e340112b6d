"""Runs an agent's interactive interface in a pseudo-terminal."""

import contextlib
import fcntl
import os
import pty
import re
import signal
import struct
import subprocess
import termios
import threading
from collections.abc import Iterator

from expect import Failure, eventually
from home import Home

ROWS, COLUMNS = 50, 200
ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\))")


class Terminal:
    """The keyboard, and all that has been drawn."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        self.drawn = b""

    def record(self) -> None:
        with contextlib.suppress(OSError):
            while more := os.read(self.descriptor, 65536):
                self.drawn += more
                # Codex asks where the cursor is, and does not start without an answer.
                if b"\x1b[6n" in more:
                    self.press("\x1b[1;1R")

    def text(self) -> str:
        return ESCAPE.sub(" ", self.drawn.decode(errors="replace"))

    def wait_for(self, text: str) -> None:
        self.wait_for_pattern(re.escape("".join(text.split())))

    def wait_for_pattern(self, pattern: str) -> str:
        """Matches the text without its spaces, because an interface may move the cursor in their place."""
        matches = []

        def check() -> None:
            matches.extend(re.findall(pattern, "".join(self.text().split())))
            if not matches:
                raise Failure(f"the screen lacks {pattern!r}: {' '.join(self.text().split())[-600:]!r}")

        eventually(check)
        return str(matches[-1])

    def press(self, keys: str) -> None:
        os.write(self.descriptor, keys.encode())


@contextlib.contextmanager
def terminal(home: Home, words: list[str], environment: dict[str, str]) -> Iterator[Terminal]:
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("HHHH", ROWS, COLUMNS, 0, 0))
    process = subprocess.Popen(
        words,
        cwd=home.project,
        env=environment | {"TERM": "xterm-256color"},
        stdin=theirs,
        stdout=theirs,
        stderr=theirs,
        start_new_session=True,
    )
    os.close(theirs)
    screen = Terminal(ours)
    threading.Thread(target=screen.record, daemon=True).start()
    try:
        yield screen
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        home.write("screen.log", screen.text())
