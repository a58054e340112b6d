"""What the mock is asked, and what it answers."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

Json = dict[str, Any]


class Tokens(NamedTuple):
    """Counted as wakelog counts: `input` is without the cache, and `output` is with reasoning."""

    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0

    @staticmethod
    def total(counts: Iterable[Tokens]) -> Tokens:
        return Tokens(*map(sum, zip(*counts, strict=True)))


@dataclass(frozen=True)
class Step:
    """One response: some text, a tool call, or both. A tool that takes free text has a string as its arguments."""

    text: str = ""
    tool: str = ""
    arguments: Json | str = field(default_factory=dict)
    namespace: str = ""


def call(tool: str, /, **arguments: Any) -> Step:
    return Step(tool=tool, arguments=arguments)


@dataclass(frozen=True)
class Exchange:
    """A request and its response. `play` is None where the request was no part of one."""

    number: int
    path: str
    request: Json
    play: str | None
    step: Step
    tokens: Tokens
    results: list[str]

    @property
    def model(self) -> str:
        return self.request.get("model") or self.path.rpartition("/")[2].partition(":")[0]

    @property
    def call_id(self) -> str:
        return f"call_{self.number:04}"
