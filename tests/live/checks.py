"""The checks, which are the same for every agent."""

import json
import re
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from agents.base import Agent
from expect import Failure, Skipped, eventually, expect
from mock.exchange import Exchange, Step, Tokens
from mock.server import MockModel
from script import (
    AFTER,
    BEFORE,
    BY_HAND,
    GIT,
    LABEL,
    PASSING,
    RECIPE,
    SUMMARY,
    TASK_DONE,
    WORK,
    WORK_BEGUN,
    WORK_DONE,
)

MCP_TOOLS = ["search", "grep", "list_sessions", "usage", "handover", "outline", "read_session", "read_step", "blame"]


def plays(agent: Agent) -> dict[str, list[Step]]:
    passing = agent.shell(PASSING)
    opening = Step(WORK_BEGUN, passing.tool, passing.arguments)
    return {
        "work": [opening, agent.shell(agent.failing), *agent.edit().values(), Step(WORK_DONE)],
        "swap": [*agent.edit().values(), Step("It is swapped.")],
        "label": [
            agent.shell(f"cat >> {RECIPE} <<'EOF'\n{LABEL}\nEOF"),
            agent.shell(f"{GIT} commit -am 'Say how to label'"),
            Step("It is committed."),
        ],
        "chat": [Step("Nothing more to add.")],
        "story": [Step(" ".join(f"Then came jar {number}." for number in range(1000)))],
        "delegate": [*agent.delegate(), Step("My helper is done.")],
        "child": [passing, agent.report()],
        "recall": [*agent.recall(), Step("I remember now.")],
    }


class Mark(NamedTuple):
    """How many responses had been served, and how many tokens stored, at some moment."""

    served: int = 0
    stored: Tokens = Tokens()


class Checks:
    """One agent's checks, in order. Most build on the session that the first one makes."""

    def __init__(self, agent: Agent, model: MockModel) -> None:
        self.agent = agent
        self.home = agent.home
        self.model = model
        self.session = ""
        self.forked = ""

    def in_order(self) -> list[Callable[[], str | None]]:
        using = [self.live, self.turn, self.calls, self.resume, self.fork, self.subagent, self.mcp, self.compact]
        return [*using, self.restore_fork, self.restore, self.scrub, self.blame, self.status]

    def live(self) -> None:
        """The prompt and the finished calls are in the archive while the agent still waits for its last reply."""
        if not self.agent.writes_during_turn:
            self.agent.ask(WORK)
            self.session = self.session_of(WORK)
            raise Skipped
        finished = "SELECT count(*) FROM tool_calls WHERE status != 'pending'"
        count = 2 + len(self.agent.edit()) - self.agent.delays_results
        self.while_waiting_for(WORK_DONE, lambda: expect("finished calls", self.home.column(finished), [count]))

    def while_waiting_for(self, reply: str, check: Callable[[], None]) -> None:
        """Runs the first session, and holds a reply back until `check` passes."""
        waiting, looked = threading.Event(), threading.Event()

        def hold(exchange: Exchange) -> None:
            if exchange.step.text == reply:
                waiting.set()
                looked.wait()

        self.model.before_reply = hold
        with ThreadPoolExecutor() as pool:
            run = pool.submit(self.agent.ask, WORK)
            run.add_done_callback(lambda _: waiting.set())
            try:
                waiting.wait()
                self.session = self.session_of(WORK)
                eventually(check)
            finally:
                looked.set()
                run.result()

    def turn(self) -> str:
        """The finished turn is whole and is announced, with the tokens that were served."""
        expect("the edited file", Path(self.agent.recipe).read_text(), f"{AFTER}\n")
        eventually(lambda: expect("replies", self.texts("assistant", self.session), [WORK_BEGUN, WORK_DONE]))
        expect("prompts", self.texts("user", self.session), [WORK])
        sessions = self.home.rows("SELECT agent, cwd FROM sessions")
        expect("sessions", sessions, [(self.agent.name, str(self.home.project))])
        eventually(lambda: expect("the reply of the last turn event", self.turn_replies()[-1:], [WORK_DONE]))
        return self.expect_tokens(Mark())

    def calls(self) -> None:
        """Each call has its kind, outcome and target."""
        target = f"replace(target, '{self.home.project}/', '')"
        found = self.home.rows(f"SELECT kind, status, {target} FROM tool_calls ORDER BY position")
        edits = [(kind, "ok", RECIPE) for kind in self.agent.edit()]
        expect("calls", found, [("shell", "ok", PASSING), ("shell", "error", self.agent.failing), *edits])
        expect("the exit code", self.home.column("SELECT exit_code FROM tool_calls WHERE status = 'error'"), [3])

    def resume(self) -> str:
        """A resumed session goes on under its id, and nothing is counted twice."""
        prompt = "Anything else? play:chat"
        start = self.mark()
        self.agent.ask(prompt, self.session)
        self.expect_remembered(start)
        eventually(lambda: expect("prompts", self.texts("user", self.session), [WORK, prompt]))
        eventually(self.expect_calls_once)
        return self.expect_tokens(start)

    def fork(self) -> str:
        """A fork is a session of its own, which owns only what is new."""
        prompt = "Try another way play:chat"
        start = self.mark()
        self.agent.fork(prompt, self.session)
        self.expect_remembered(start)
        self.forked = self.session_of(prompt)
        expect("the fork is a new session", self.forked != self.session, True)
        eventually(lambda: expect("the fork's own prompts", self.texts("user", self.forked), [prompt]))
        eventually(self.expect_calls_once)
        return self.expect_tokens(start)

    def subagent(self) -> str:
        """A subagent is a session below its parent, with its own task, call and reply."""
        if not self.agent.delegate():
            raise Skipped
        prompt = "Get some help play:delegate"
        start = self.mark()
        self.agent.ask(prompt)
        expect("the subagent ran", any(e.step.text == TASK_DONE for e in self.model.exchanges), True)
        parent = self.session_of(prompt)

        def check() -> None:
            children = self.home.column(f"SELECT id FROM sessions WHERE parent_id = '{parent}'")
            expect("subagents", len(children), 1)
            calls = "SELECT kind, status FROM tool_calls WHERE session_id = '{}' ORDER BY position"
            expect("the parent's call", self.home.rows(calls.format(parent))[:1], [("agent", "ok")])
            expect("the subagent's first call", self.home.rows(calls.format(children[0]))[:1], [("shell", "ok")])
            expect("the subagent's reply", self.texts("assistant", children[0])[-1:], [TASK_DONE])
            expect("the subagent's tasks", len(self.texts("task", children[0])), 1)

        eventually(check)
        return self.expect_tokens(start)

    def mcp(self) -> str:
        """The agent lists wakelog's tools, and finds the first session with one."""
        self.agent.add_mcp_server()
        start = self.mark()
        self.agent.ask("What did we do before? play:recall")
        expect("tools not offered", [tool for tool in MCP_TOOLS if tool not in self.sent(start)], [])
        result = "".join(text for exchange in self.model.exchanges[start.served :] for text in exchange.results[-1:])
        if self.session not in result:
            raise Failure(f"the search did not name the first session: {result[-200:]!r}")
        return self.expect_tokens(start)

    def restore_fork(self) -> None:
        """Restoring a fork brings back all that it needs, though its source was deleted too."""
        if not self.forked:
            raise Skipped
        self.lose_and_resume(self.forked, "fork")

    def restore(self) -> None:
        """With its own copy deleted, the agent resumes from what wakelog writes back."""
        self.lose_and_resume(self.session, "source")

    def scrub(self) -> None:
        """The agent resumes a session that was scrubbed and restored, and no longer sends the secret."""
        if not self.agent.reads_restored_files or self.agent.checks_hashes:
            raise Skipped
        secret = PASSING.split()[-1]
        start = self.mark()
        self.home.run("wakelog", "scrub", "--yes", stdin=secret)
        self.lose_and_resume(self.session, "unscrubbed")
        expect("the secret was sent", secret in self.sent(start), False)
        expect("its asterisks were sent", PASSING.replace(secret, "*" * len(secret)) in self.sent(start), True)

    def lose_and_resume(self, session: str, kept_as: str) -> None:
        prompt = "Where were we? play:chat"
        for path in self.agent.stored():
            kept = self.home.path / "deleted" / kept_as / path.relative_to(self.home.path)
            kept.parent.mkdir(parents=True, exist_ok=True)
            path.rename(kept)
        on_disk = f"SELECT on_disk FROM sessions WHERE id = '{session}'"
        eventually(lambda: expect("on_disk once deleted", self.home.column(on_disk), [0]))
        before = self.texts("user", session)
        restored = self.home.wakelog("restore", session)
        if not self.agent.reads_restored_files:
            expect("the resume command", restored["resume"], None)
            eventually(lambda: expect("on_disk once restored", self.home.column(on_disk), [1]))
            expect("prompts", self.texts("user", session), before)
            return
        expect("why it cannot be resumed", restored["not_resumable"], None)
        # The last command needs a terminal, so `ask` replaces it.
        preparation, _, _ = restored["resume"].rpartition(" && ")
        self.home.run("sh", "-c", preparation)
        start = self.mark()
        self.agent.ask(prompt, session)
        self.expect_remembered(start)
        eventually(lambda: expect("prompts", self.texts("user", session), [*before, prompt]))
        self.expect_tokens(start)

    def compact(self) -> str:
        """A compaction is a system message, and repeats no prompt."""
        story, recent, after = "Tell me a story play:story", "Is that all? play:chat", "And after that? play:chat"
        start = self.mark()
        self.agent.ask(story)
        session = self.session_of(story)
        kept = [recent] if self.agent.logs_kept_turns_again else []
        for prompt in kept:
            self.agent.ask(prompt, session)
        self.agent.ask_after_compacting(after, session)
        expect("the agent sent a summary", SUMMARY in self.sent(start), True)
        eventually(lambda: expect("prompts", self.texts("user", session), [story, *kept, after]))
        stored = SUMMARY if self.agent.logs_summary else "[context compacted]"
        expect("the summary is a system message", any(stored in text for text in self.texts("system", session)), True)
        return self.expect_tokens(start)

    def blame(self) -> None:
        """Lines and commits lead to their sessions, whoever made the commit, and after it is amended."""
        if not self.agent.writes_during_turn:
            # Its only time is the end of the first turn, which comes after that turn's commit.
            raise Skipped
        prompts = ["Swap the fruit again play:swap", "Add labels play:label"]
        self.home.write(f"jam/{RECIPE}", f"{BY_HAND}\n{BEFORE}\n")
        self.home.run("sh", "-c", f"git add {RECIPE} && {GIT} commit -m Begin")
        self.agent.ask(prompts[0])
        self.home.run("sh", "-c", f"{GIT} commit -am Swap")
        self.agent.ask(prompts[1])
        swap, label = map(self.session_of, prompts)

        def found(field: str, *words: str) -> list[str | None]:
            return [json.loads(line)[field] for line in self.home.run("wakelog", *words, "--json").splitlines()]

        def check() -> None:
            expect("the lines' sessions", found("session_id", "blame", RECIPE), [None, swap, label])
            commits = [found("id", "sessions", "--commit", f"HEAD~{back}") for back in range(3)]
            expect("the commits' sessions", commits, [[label], [swap], []])

        eventually(check)
        edits = self.home.rows(f"SELECT path, operation, added, removed FROM edits WHERE session_id = '{swap}'")
        expect("edits", edits, [(self.agent.recipe, "change", 1, 1)])
        self.home.run("sh", "-c", f"{GIT} commit --amend -m Labels")
        check()

    def status(self) -> None:
        """wakelog understood every line, and its copies are exact."""
        self.catch_up()
        self.home.wakelog("verify")
        problems = {f"{problem['kind']} {problem['detail']}" for problem in self.home.wakelog("status")["problems"]}
        expect("problems", sorted(problems), [])

    def texts(self, role: str, session: str) -> list[str]:
        query = f"SELECT text FROM messages WHERE role = '{role}' AND session_id = '{session}' ORDER BY position"
        return self.home.column(query)

    def turn_replies(self) -> list[str]:
        events = self.home.run("wakelog", "feed", "--kind", "turn", "--json").splitlines()
        return [json.loads(event)["reply"] for event in events]

    def session_of(self, prompt: str) -> str:
        query = f"SELECT session_id FROM messages WHERE role = 'user' AND text = '{prompt}'"
        eventually(lambda: expect(f"prompts that say {prompt!r}", len(self.home.column(query)), 1))
        return str(self.home.column(query)[0])

    def expect_calls_once(self) -> None:
        owners = self.home.column("SELECT session_id FROM tool_calls WHERE input LIKE '%medlar%'")
        expect("owners of the failed call", owners, [self.session])

    def expect_remembered(self, start: Mark) -> None:
        forgotten = [text for text in (WORK, "medlar", WORK_DONE) if text not in self.sent(start)]
        expect("history that the agent did not send", forgotten, [])

    def sent(self, start: Mark) -> str:
        """The requests since a mark, without side requests."""
        return json.dumps([exchange.request for exchange in self.model.exchanges[start.served :] if exchange.play])

    def stored_tokens(self) -> Tokens:
        rows = self.home.rows("SELECT input_tokens, output_tokens, cache_read_tokens, cache_write_tokens FROM usage")
        return Tokens.total(Tokens(*(count or 0 for count in row)) for row in rows)

    def mark(self) -> Mark:
        self.catch_up()
        return Mark(len(self.model.exchanges), self.stored_tokens())

    def catch_up(self) -> None:
        eventually(lambda: expect("files behind", self.home.wakelog("status")["files_behind"], 0))

    def expect_tokens(self, start: Mark) -> str:
        """Since a mark, the archive gained what was served, or all but side requests that the agent did not record."""
        if not self.agent.records_tokens:
            expect("tokens", self.stored_tokens(), Tokens())
            return "the agent records no tokens"
        served = self.model.exchanges[start.served :]
        recorded = [exchange for exchange in served if exchange.play or self.is_recorded(exchange)]
        recorded = [exchange for exchange in recorded if self.agent.counts(exchange)]

        def gained() -> Tokens:
            return Tokens(*(now - then for now, then in zip(self.stored_tokens(), start.stored, strict=True)))

        def check() -> None:
            if gained() != Tokens.total(exchange.tokens for exchange in served):
                expect("tokens", gained(), Tokens.total(exchange.tokens for exchange in recorded))

        eventually(check)
        return f"{sum(gained())} of {sum(sum(exchange.tokens) for exchange in served)} tokens served"

    def is_recorded(self, exchange: Exchange) -> bool:
        """Whether this response's input count, with or without the cache, is in one of the agent's files."""
        counts = exchange.tokens.input, exchange.tokens.input + exchange.tokens.cache_read
        field = re.compile(rb'(?i)(input|prompt)\w*": ?(%d|%d)\b' % counts)
        files = (file for path in self.agent.stored() for file in (path, *path.rglob("*")) if file.is_file())
        return any(field.search(file.read_bytes()) for file in files)
