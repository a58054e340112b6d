"""Runs real coding agents beside `wakelog watch`, and checks the archive against what they were told to do.

The agents are their makers' packages. Their model is a scripted mock, so no account is needed. After installing
them, this runs itself again in a network namespace that has only loopback, and gives each agent an empty home folder
and environment. It prints a line for each check, and exits 1 if any fails.

It needs Linux, `unshare`, `ip`, git, micromamba, npm and Node.js 24.16 or later.
"""

import argparse
import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from agents import AGENTS
from agents.claude import Claude
from agents.codex import CodexScripts
from attention import PLAYS, AttentionChecks
from checks import Checks, plays
from expect import Failure, Skipped
from handover import HandoverChecks
from home import Home, required
from mock.server import MockModel
from text_checks import TEXT_PLAYS, TextChecks

HANDOVER = "handover"
"""Named like an agent, it checks Claude Code and Codex together."""
LABELS = [*AGENTS, HANDOVER]


@contextlib.contextmanager
def set_up(label: str, installation: Path, folder: Path, wakelog: Path) -> Iterator[Checks]:
    """A new home, in which the mock and the daemon run, and the agent has never run."""
    home = Home(folder, wakelog)
    agent = AGENTS[label](installation, home)
    all_plays = plays(agent) | PLAYS if agent.offers_tools else TEXT_PLAYS
    with MockModel(all_plays, folder / "requests.jsonl", agent.summary, agent.offers_tools) as model:
        threading.Thread(target=model.serve_forever, daemon=True).start()
        agent.configure(model.url)
        home.run("wakelog", "watch")
        try:
            yield (Checks if agent.offers_tools else TextChecks)(agent, model)
        finally:
            home.run("wakelog", "stop")
            model.shutdown()


def passes(label: str, check: Callable[[], str | None]) -> bool:
    started = time.monotonic()
    try:
        verdict, note = "ok", check() or ""
    except Skipped:
        verdict, note = "skip", "the agent lacks this, or cannot be made to do it here"
    except Failure as failure:
        verdict, note = "FAIL", str(failure)
    seconds = time.monotonic() - started
    print(f"{verdict:4} {label:12} {check.__name__:12} {seconds:3.0f} s  {note}".rstrip(), flush=True)
    return verdict != "FAIL"


def run_checks(label: str, installation: Path, folder: Path, wakelog: Path) -> bool:
    with set_up(label, installation, folder, wakelog) as checks:
        first, *others, last = checks.in_order()
        verdicts = [passes(label, first)]
        # The other checks need the session that the first one makes.
        if checks.session:
            verdicts += [passes(label, check) for check in (*others, *AttentionChecks(checks).in_order(), last)]
    return all(verdicts)


def run_handover(claude: Path, codex: Path, folder: Path, wakelog: Path) -> bool:
    with set_up("claude", claude, folder, wakelog) as checks:
        assert isinstance(checks.agent, Claude)
        CodexScripts(codex, checks.home).configure(checks.model.url)
        return all(passes(HANDOVER, check) for check in HandoverChecks(checks, checks.agent).in_order())


def run_isolated(*arguments: str | Path) -> bool:
    """Runs this program with only loopback. It gets a process namespace too, so all that it starts ends with it."""
    as_root = [] if os.geteuid() == 0 else ["--map-root-user"]
    namespaces = ["--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
    program = [sys.executable, "-B", str(Path(__file__).parent)]
    return subprocess.call([required("unshare"), *as_root, *namespaces, *program, *arguments]) == 0


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("agents", nargs="*", metavar="AGENT", help=f"any of {', '.join(LABELS)}; all by default")
    parser.add_argument("--wakelog", type=Path, required=True, metavar="FILE", help="the binary to test")
    parser.add_argument("--cache", type=Path, required=True, metavar="DIR", help="where to install the agents")
    parser.add_argument("--latest", action="store_true", help="use the latest versions instead of the pinned ones")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="a new folder in which to leave the homes and logs")
    parser.add_argument("--isolated", type=Path, nargs="+", metavar="INSTALLATION", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if unknown := set(args.agents) - set(LABELS):
        parser.error(f"no such agent: {', '.join(sorted(unknown))}")
    if not args.wakelog.is_file():
        parser.error(f"{args.wakelog} does not exist; build it first")
    if args.keep and args.keep.exists() and not args.isolated:
        parser.error(f"{args.keep} exists; give --keep a new folder")
    return args


def main() -> bool:
    args = parse_arguments()
    wakelog, cache = args.wakelog.resolve(), args.cache.resolve()
    if args.isolated:
        (label,) = args.agents
        subprocess.run([required("ip"), "link", "set", "lo", "up"], check=True)
        if label == HANDOVER:
            return run_handover(args.isolated[0], args.isolated[1], args.keep / label, wakelog)
        return run_checks(label, args.isolated[0], args.keep / label, wakelog)

    # The exception makes `subprocess.call` kill the namespace.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    verdicts = []
    with tempfile.TemporaryDirectory(prefix="wakelog-live-") as scratch:
        homes = (args.keep or Path(scratch)).resolve()
        for label in dict.fromkeys(args.agents or LABELS):
            installations = []
            for agent in (Claude, CodexScripts) if label == HANDOVER else (AGENTS[label],):
                version = agent.latest_version() if args.latest else agent.version
                print(f"{agent.package} {version}", flush=True)
                installations.append(agent.install(version, cache))
            options = ("--wakelog", wakelog, "--cache", cache, "--keep", homes)
            verdicts.append(run_isolated(label, *options, "--isolated", *installations))
    return all(verdicts)


sys.exit(0 if main() else 1)
