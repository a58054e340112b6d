"""A module per agent."""

from agents.aider import Aider
from agents.base import Agent
from agents.claude import Claude
from agents.codex import Codex, CodexScripts
from agents.continue_cli import Continue
from agents.copilot import Copilot
from agents.crush import Crush
from agents.droid import Droid
from agents.gemini import Gemini
from agents.grok import Grok
from agents.hermes import Hermes
from agents.kilo import Kilo
from agents.kimi import Kimi
from agents.openclaw import OpenClaw
from agents.opencode import OpenCode
from agents.openhands import OpenHands
from agents.pi import Pi
from agents.qwen import Qwen
from agents.vibe import Vibe

AGENTS: dict[str, type[Agent]] = {
    "claude": Claude,
    "codex": CodexScripts,
    "codex-direct": Codex,
    "gemini": Gemini,
    "opencode": OpenCode,
    "pi": Pi,
    "qwen": Qwen,
    "copilot": Copilot,
    "openclaw": OpenClaw,
    "hermes": Hermes,
    "droid": Droid,
    "kimi": Kimi,
    "grok": Grok,
    "vibe": Vibe,
    "crush": Crush,
    "openhands": OpenHands,
    "aider": Aider,
    "kilo": Kilo,
    "continue": Continue,
}
