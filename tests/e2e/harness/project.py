"""A folder with a plan in it, and the windlass binary run there."""

import itertools
import json
import os
import signal
import subprocess
import tempfile
import textwrap
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Callable, Mapping, Sequence

from harness.databases import Database
from harness.system import PATIENCE, wait_for

ROOT = Path(__file__).resolve().parents[3]
BINARY = Path(os.environ.get("WINDLASS", ROOT / "build" / "windlass")).resolve()


@dataclass(frozen=True)
class Result:
    argv: list[str]
    returncode: int
    stdout: str
    stderr: str

    def __str__(self) -> str:
        return (f"`{' '.join(self.argv)}` exited {self.returncode}\n"
                f"{self.stdout[-4000:]}{self.stderr[-6000:]}")


def _contents(file: IO[bytes]) -> str:
    return os.pread(file.fileno(), os.fstat(file.fileno()).st_size, 0).decode(errors="replace")


class Process:
    """A running windlass. Its output goes to files, so it never blocks, and is readable at once."""

    def __init__(self, argv: list[str], folder: Path, env: Mapping[str, str]) -> None:
        self._argv = argv
        self._stdout = tempfile.TemporaryFile()
        self._stderr = tempfile.TemporaryFile()
        self._result: Result | None = None
        self._child = subprocess.Popen(argv, cwd=folder, env=env, stdin=subprocess.DEVNULL,
                                       stdout=self._stdout, stderr=self._stderr)
        self.pid = self._child.pid

    @property
    def stdout(self) -> str:
        return self._result.stdout if self._result else _contents(self._stdout)

    @property
    def stderr(self) -> str:
        return self._result.stderr if self._result else _contents(self._stderr)

    @property
    def running(self) -> bool:
        return self._child.poll() is None

    def signal(self, number: int) -> None:
        self._child.send_signal(number)

    def kill(self) -> Result:
        """Sends SIGKILL to windlass alone: its commands and statements live on."""
        self.signal(signal.SIGKILL)
        return self.wait(expect=None)

    def wait(self, expect: int | None = 0, timeout: float = PATIENCE) -> Result:
        """Fails unless the exit code is `expect`; None accepts any."""
        if not self._result:
            try:
                code = self._child.wait(timeout)
            except subprocess.TimeoutExpired:
                raise AssertionError(f"hung, and was killed: {self.kill()}") from None
            self._result = Result(self._argv, code, self.stdout, self.stderr)
            self._stdout.close()
            self._stderr.close()
        if expect is not None and self._result.returncode != expect:
            raise AssertionError(f"expected exit {expect}, but {self._result}")
        return self._result

    def wait_until(self, condition: Callable[[], object], what: str = "a condition") -> None:
        """Like `wait_for`, but fails at once, with the output, if the process ends first."""
        wait_for(lambda: not self.running or condition(), what)
        if not self.running and not condition():
            raise AssertionError(f"waited for {what}, but {self.wait(expect=None)}")

    def wait_for_log(self, text: str) -> None:
        self.wait_until(lambda: text in self.stderr, f"`{text}` in the log")


class Project:
    """`env` is added to the environment of every command. `close` kills what still runs."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.state = folder / ".windlass"
        self.env: dict[str, str] = {}
        self._processes: list[Process] = []

    def write(self, name: str, content: str | bytes) -> Path:
        """Text is dedented; bytes are written as they are."""
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(textwrap.dedent(content).encode() if isinstance(content, str) else content)
        return path

    def plan(self, warehouse: Database | str, *steps: str, top: str = "", options: str = "",
             name: str = "test", start: str = "2020-01-01T00:00:00Z") -> Path:
        """Writes windlass.toml, with the TOML of `top` at its top level, that of `options` in
        `[warehouse]`, and then the tables in `steps`."""
        url = warehouse if isinstance(warehouse, str) else warehouse.url
        parts = itertools.chain(
            (f'name = "{name}"', f"start = {start}", top, "[warehouse]", f'url = "{url}"', options),
            steps)
        return self.write("windlass.toml", "".join(f"{textwrap.dedent(p)}\n" for p in parts))

    def start(self, *arguments: object, env: Mapping[str, str] | None = None,
              under: Sequence[str] = ()) -> Process:
        """Starts `windlass ARGUMENTS`, through the program `under` (prlimit, say) if given."""
        argv = [*under, str(BINARY), *map(str, arguments)]
        self._processes.append(Process(argv, self.folder, os.environ | self.env | dict(env or {})))
        return self._processes[-1]

    def run(self, *arguments: object, expect: int | None = 0, env: Mapping[str, str] | None = None,
            under: Sequence[str] = (), timeout: float = PATIENCE) -> Result:
        """Runs `windlass ARGUMENTS`, and fails unless it exits with `expect` (None: anything)."""
        return self.start(*arguments, env=env, under=under).wait(expect, timeout)

    def json(self, *arguments: object, expect: int | None = 0) -> Any:
        return json.loads(self.run(*arguments, "--format", "json", expect=expect).stdout)

    def steps(self) -> dict[str, Any]:
        """The steps of `status`, by id."""
        return {step["id"]: step for step in self.json("status")["steps"]}

    def states(self) -> dict[str, str]:
        return {name: step["state"] for name, step in self.steps().items()}

    def events(self, *options: object) -> list[Any]:
        return [json.loads(line) for line in self.run("events", *options).stdout.splitlines()]

    def close(self) -> None:
        for process in self._processes:
            process.kill()
