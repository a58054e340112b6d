"""A module per agent."""

from agents.base import Agent
from agents.claude import Claude
from agents.codex import Codex, CodexScripts
from agents.copilot import Copilot
from agents.gemini import Gemini
from agents.opencode import OpenCode
from agents.pi import Pi
from agents.qwen import Qwen

AGENTS: dict[str, type[Agent]] = {
    "claude": Claude,
    "codex": CodexScripts,
    "codex-direct": Codex,
    "gemini": Gemini,
    "opencode": OpenCode,
    "pi": Pi,
    "qwen": Qwen,
    "copilot": Copilot,
}
