"""The checks of limits, the status line and attention, which only some agents have."""

import contextlib
import json
from collections.abc import Callable

from agents.claude import Claude
from agents.codex import Codex
from checks import Checks
from expect import Failure, eventually, expect
from mock.exchange import Json, Step, call
from mock.server import REFUSAL

QUESTION, ANSWERED = "Which jar shall I fill?", "The tall jar is full."
CHOICES = [{"label": label, "description": f"The {label} one"} for label in ("tall", "round")]
ASKING = {"question": QUESTION, "header": "Jar", "options": CHOICES, "multiSelect": False}
PLAYS = {"ask": [call("AskUserQuestion", questions=[ASKING]), Step(ANSWERED)], "refused": [REFUSAL]}


class AttentionChecks:
    def __init__(self, checks: Checks) -> None:
        self.checks = checks
        self.agent = checks.agent
        self.home = checks.home

    def in_order(self) -> list[Callable[[], str | None]]:
        if isinstance(self.agent, Claude):
            return [self.statusline, self.limits, self.limit_hit]
        return [self.limits, self.limit_hit] if isinstance(self.agent, Codex) else []

    def statusline(self) -> str:
        """A question makes the session wait, and Claude Code draws the status line with its own figures."""
        assert isinstance(self.agent, Claude)
        prompt = "Fill a jar play:ask"
        with self.agent.interactive(prompt, status_line="wakelog statusline") as screen:
            screen.wait_for(QUESTION)
            session = self.checks.session_of(prompt)
            eventually(lambda: expect("attention", self.attention(), [(session, "question", True, QUESTION)]))
            elsewhere = self.home.run("wakelog", "statusline")
            expect("the mark in another terminal", elsewhere.partition(" · ")[0], "● claude in jam waiting: question")
            screen.press("\r")
            screen.wait_for(ANSWERED)
            eventually(lambda: expect("attention", self.attention(), [(session, "question", False, QUESTION)]))
            # Claude Code redraws only what changed, and its default model may be too new to have a price.
            costs = screen.wait_for_pattern(r"\$[\d.]+session·(?:≥?\$[\d.]+|unpriced)today")
            return costs + screen.wait_for_pattern(r"·context\d+%·claude5h1[23]%7d40%")

    def limits(self) -> None:
        """The limits are those that the mock sent in its headers."""
        limits = self.lines("usage", "--limits")
        found = [(limit["agent"], limit["window_minutes"], round(limit["used_percent"] + 0.1)) for limit in limits]
        expect("limits", found, [(self.agent.name, 300, 13), (self.agent.name, 10080, 40)])

    def limit_hit(self) -> None:
        """A request that is refused for a limit makes the session wait."""
        prompt = "One more jar play:refused"
        with contextlib.suppress(Failure):
            self.agent.ask(prompt)
        wanted = [(self.checks.session_of(prompt), "limit", True)]
        eventually(lambda: expect("attention", [event[:3] for event in self.attention()[-1:]], wanted))

    def attention(self) -> list[tuple[object, ...]]:
        events = self.lines("feed", "--kind", "attention")
        return [(event["session_id"], event["reason"], event["pending"], event["text"]) for event in events]

    def lines(self, *words: str) -> list[Json]:
        return [json.loads(line) for line in self.home.run("wakelog", *words, "--json").splitlines()]
