"""Plays fixed scripts on loopback, and records what it was asked. It accepts any key.

A prompt that contains `play:NAME` starts the play of that name, and each later tool result advances it by one step.
Any other request, such as one for a title or a summary, gets a fixed text. No two responses have the same token
counts, so one that is lost or counted twice shows in a total.
"""

import contextlib
import json
import re
import threading
import time
from collections.abc import Callable
from dataclasses import asdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from mock.exchange import Exchange, Json, Step, Tokens
from mock.protocols import PROTOCOLS, Event, Protocol, Said

REFUSAL = Step("The usage limit has been reached")
"""A play's step that is answered with status 429."""
CUE = re.compile(r"play:(\w+)")
WANTS_SUMMARY = re.compile(r"(?:creat|generat|provid|writ|produc)\w* .{0,40}(?:summary|state_snapshot)", re.IGNORECASE)
QUOTES_A_PROMPT = re.compile("Write an ultra-short dashboard line")
"""A side request of Grok's, whose cue is only a quotation."""


class MockModel(ThreadingHTTPServer):
    """The server. `before_reply` runs while the agent waits for a response, which is the time to look at it."""

    def __init__(self, plays: dict[str, list[Step]], log: Path, summary: str, expects_tools: bool) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.plays = plays
        self.log = log
        self.summary = summary
        self.expects_tools = expects_tools
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.exchanges: list[Exchange] = []
        self.before_reply: Callable[[Exchange], None] = lambda _: None
        self.lock = threading.Lock()

    def answer(self, protocol: Protocol, path: str, request: Json) -> Exchange:
        play, results = self.place(request, list(protocol.history(request)))
        steps = self.plays[play] if play else [Step(self.summary)]
        step = steps[min(len(results), len(steps) - 1)]
        with self.lock, self.log.open("a") as log:
            n = len(self.exchanges) + 1
            output = 100 + n + len(step.text) // 4
            tokens = Tokens(1000 + n, output, 2000 + n, 300 + n if protocol.has_cache_writes else 0)
            exchange = Exchange(n, path, request, play, step, tokens, results)
            self.exchanges.append(exchange)
            print(json.dumps(asdict(exchange)), file=log)
        self.before_reply(exchange)
        return exchange

    def place(self, request: Json, history: list[Said]) -> tuple[str | None, list[str]]:
        """The play that the latest cue started, and the tool results since."""
        results: list[str] = []
        for said in reversed(history if offers_tools(request) or not self.expects_tools else []):
            if said.is_result:
                results.insert(0, said.text)
            elif QUOTES_A_PROMPT.search(said.text):
                break
            elif cues := [cue for cue in CUE.findall(said.text) if cue in self.plays]:
                return cues[-1], results
            elif WANTS_SUMMARY.search(said.text):
                break
        return None, []


class Handler(BaseHTTPRequestHandler):
    server: MockModel

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        path = self.path.partition("?")[0]
        protocol = next((protocol for end, protocol in PROTOCOLS.items() if path.endswith(end)), None)
        if protocol is None:
            self.send_error(404)
            return
        request = json.loads(body)
        exchange = self.server.answer(protocol, path, request)
        if exchange.step == REFUSAL:
            error = {"type": "usage_limit_reached", "message": REFUSAL.text}
            self.reply("application/json", json.dumps({"type": "error", "error": error}), exchange, 429)
        elif request.get("stream") or path.endswith(":streamGenerateContent"):
            self.reply("text/event-stream", "".join(map(server_sent, protocol.stream(exchange))), exchange)
        else:
            self.reply("application/json", json.dumps(protocol.whole(exchange)), exchange)

    def do_GET(self) -> None:
        self.send_error(404)

    def reply(self, content_type: str, text: str, exchange: Exchange, status: int = 200) -> None:
        body = text.encode()
        headers = {
            "Content-Type": content_type,
            "Content-Length": str(len(body)),
            "request-id": f"req_{exchange.number}",
            "x-should-retry": "false",
        }
        self.send_response(status)
        for name, value in (headers | limit_headers()).items():
            self.send_header(name, value)
        # An agent may exit without waiting for a side request.
        with contextlib.suppress(ConnectionError):
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        """Requests go to the server's own log."""


def offers_tools(request: Json) -> bool:
    """A request that forces one tool asks for a title in the form of a call."""
    if "function" in str(request.get("tool_choice")):
        return False
    return bool(request.get("tools")) or any("tools" in item for item in request.get("input", []))


def limit_headers() -> dict[str, str]:
    """A subscription's five-hour and weekly limits, in the headers that Codex and Claude Code read."""
    soon, later = str(int(time.time()) + 3600), str(int(time.time()) + 86400)
    return {
        "x-codex-primary-used-percent": "12.5",
        "x-codex-primary-window-minutes": "300",
        "x-codex-primary-reset-at": soon,
        "x-codex-secondary-used-percent": "40",
        "x-codex-secondary-window-minutes": "10080",
        "x-codex-secondary-reset-at": later,
        "anthropic-ratelimit-unified-status": "allowed",
        "anthropic-ratelimit-unified-5h-utilization": "0.125",
        "anthropic-ratelimit-unified-5h-reset": soon,
        "anthropic-ratelimit-unified-7d-utilization": "0.4",
        "anthropic-ratelimit-unified-7d-reset": later,
    }


def server_sent(event: Event) -> str:
    kind, data = event
    head = f"event: {kind}\n" if kind else ""
    return f"{head}data: {data if isinstance(data, str) else json.dumps(data)}\n\n"
