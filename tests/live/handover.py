"""Work passes from Claude Code to Codex and back, through `wakelog resume` and each agent's interactive interface."""

import contextlib
from collections.abc import Callable, Iterator

from agents.claude import Claude
from checks import Checks
from expect import eventually, expect
from script import RECIPE, WORK, WORK_DONE
from terminal import Terminal, terminal

SECRET = "ghp_" + "Zq7" * 12
DECISION = "Never use glass lids"
REQUEST = "Label the jars play:chat"


class HandoverChecks:
    """Each check builds on the one before."""

    def __init__(self, checks: Checks, claude: Claude) -> None:
        self.checks = checks
        self.home = checks.home
        self.claude = claude
        self.reply = checks.model.plays["chat"][0].text
        self.first = ""
        self.second = ""

    def in_order(self) -> list[Callable[[], str | None]]:
        return [self.to_codex, self.and_back, self.deleted]

    def to_codex(self) -> None:
        """Codex starts in the project, and is told the goal, the decision, the change and the failure, but no key."""
        self.claude.ask(WORK)
        self.first = self.checks.session_of(WORK)
        self.claude.ask(f"{DECISION}, and deploy with {SECRET} play:chat", self.first)
        with self.handed_over(self.first, "codex") as (screen, sent, self.second):
            # Codex keeps the session to itself, so the next check's prompt is pasted here.
            screen.press(f"\x1b[200~{REQUEST}\x1b[201~")
            screen.wait_for(REQUEST)
            screen.press("\r")
            eventually(lambda: expect("replies", self.checks.texts("assistant", self.second), [self.reply] * 2))
        wanted = (WORK, DECISION, RECIPE, "medlar", WORK_DONE, "[REDACTED]")
        expect("what Codex was not told", [text for text in wanted if text not in sent], [])
        expect("the key was sent", SECRET in sent, False)

    def and_back(self) -> None:
        """Claude Code is told the first goal, the decision and Codex's turn."""
        with self.handed_over(self.second, "claude") as (_, sent, _):
            wanted = (WORK, DECISION, REQUEST)
            expect("what Claude Code was not told", [text for text in wanted if text not in sent], [])

    def deleted(self) -> None:
        """Claude Code opens a session that it had deleted, with its history on the screen."""
        (path,) = self.home.path.glob(f".claude/projects/*/{self.first}.jsonl")
        path.unlink()
        with terminal(self.home, ["wakelog", "resume", self.first], self.claude.prepare_terminal()) as screen:
            screen.wait_for(WORK_DONE)

    @contextlib.contextmanager
    def handed_over(self, session: str, agent: str) -> Iterator[tuple[Terminal, str, str]]:
        """Once the agent has replied: its screen, what it sent to its model, and the id of its new session."""
        start = self.checks.mark()
        replied = f"""SELECT id FROM sessions s WHERE agent = '{agent}' AND cwd = '{self.home.project}'
            AND EXISTS (SELECT 1 FROM messages WHERE session_id = s.id AND role = 'user' AND text LIKE 'Carry on%')
            AND EXISTS (SELECT 1 FROM messages WHERE session_id = s.id AND text = '{self.reply}')"""
        command = ["wakelog", "resume", session, "--in", agent]
        with terminal(self.home, command, self.claude.prepare_terminal()) as screen:
            eventually(lambda: expect(f"sessions that {agent} carried on", len(self.home.column(replied)), 1))
            yield screen, self.checks.sent(start), str(self.home.column(replied)[0])
