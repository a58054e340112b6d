"""The checks for an agent whose model has no tools, and writes its edits as text."""

from collections.abc import Callable
from pathlib import Path

from checks import Checks, Mark
from expect import eventually, expect
from mock.exchange import Step
from script import AFTER, BEFORE, RECIPE, WORK, WORK_DONE

REPLY = f"{WORK_DONE}\n\n{RECIPE}\n```\n<<<<<<< SEARCH\n{BEFORE}\n=======\n{AFTER}\n>>>>>>> REPLACE\n```"
TEXT_PLAYS = {"work": [Step(REPLY)], "chat": [Step("Nothing more to add.")]}

ROUNDING = 50
"""How far a count that is printed as `2.5k` may be from the truth."""


class TextChecks(Checks):
    def in_order(self) -> list[Callable[[], str | None]]:
        return [self.live, self.turn, self.calls, self.second_run, self.restore, self.status]

    def live(self) -> None:
        """The prompt is in the archive while the agent still waits for its reply."""
        prompts = "SELECT text FROM messages WHERE role = 'user'"
        self.while_waiting_for(REPLY, lambda: expect("prompts", self.home.column(prompts), [WORK]))

    def turn(self) -> str:
        expect("the edited file", Path(self.agent.recipe).read_text(), f"{AFTER}\n")
        eventually(lambda: expect("the reply of the last turn event", self.turn_replies()[-1:], [REPLY]))
        sessions = self.home.rows("SELECT agent, cwd FROM sessions")
        expect("sessions", sessions, [(self.agent.name, str(self.home.project))])
        return self.expect_tokens(Mark())

    def calls(self) -> None:
        edits = "SELECT path, operation, added, removed FROM edits"
        eventually(lambda: expect("edits", self.home.rows(edits), [(self.agent.recipe, "change", 1, 1)]))

    def second_run(self) -> str:
        """Another run adds to the same file, and is a session of its own."""
        prompt = "Anything else? play:chat"
        start = self.mark()
        self.agent.ask(prompt)
        expect("the run is a new session", self.session_of(prompt) != self.session, True)
        return self.expect_tokens(start)

    def restore(self) -> None:
        """With its history deleted, the agent continues from the file that wakelog writes for one run."""
        prompt = "Where were we? play:chat"
        for path in self.agent.stored():
            path.unlink()
        on_disk = f"SELECT on_disk FROM sessions WHERE id = '{self.session}'"
        eventually(lambda: expect("on_disk once deleted", self.home.column(on_disk), [0]))
        (file,) = self.home.wakelog("restore", self.session)["files"]
        start = self.mark()
        self.agent.ask(prompt, file["path"])
        expect("the history was sent", WORK_DONE in self.sent(start), True)
        eventually(lambda: expect("prompts", self.texts("user", self.session), [WORK, prompt]))

    def expect_tokens(self, start: Mark) -> str:
        """Aider counts only Anthropic's and DeepSeek's cache apart, so the whole input is compared."""
        (served,) = self.model.exchanges[start.served :]

        def check() -> None:
            now = self.stored_tokens()
            expect("output tokens", now.output - start.stored.output, served.tokens.output)
            expect(
                "all tokens, within rounding", abs(sum(now) - sum(start.stored) - sum(served.tokens)) <= ROUNDING, True
            )

        eventually(check)
        return f"{sum(self.stored_tokens()) - sum(start.stored)} of {sum(served.tokens)} tokens served"
