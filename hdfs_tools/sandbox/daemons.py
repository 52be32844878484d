"""Starts, finds and stops the JVMs that run the sandbox's HDFS and YARN."""

import functools
import os
import re
import signal
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from hdfs_tools.console import Progress, say
from hdfs_tools.errors import UserError
from hdfs_tools.places import data_dir, whole_file
from hdfs_tools.sandbox import locks, settings, user_settings
from hdfs_tools.toolchain import hadoop, tools
from hdfs_tools.toolchain.builds import Build, fingerprint

FORMAT = "1"
IDLE_SECONDS = 30 * 60
START_SECONDS = 120
START_ATTEMPTS = 3  # A port that was free may be taken by the time that Java binds it.
NAMES = {"hdfs": "HDFS", "yarn": "YARN", "history": "job history server", "engine": "driver"}
JAR = "sandbox.jar"
GUARD = "libpydoop_jobs_owner_only.so"


@functools.cache
def guard() -> Build:
    """Return the build of the C library that keeps other accounts from the sandbox's ports."""
    source = Path(__file__).with_name("owner_only.c")

    def make(folder: Path) -> None:
        tools.compiler.make_library(folder / GUARD, [source], "-ldl")

    return Build(f"guard-{fingerprint(source)}", "Compiling the sandbox's guard", make)


def launcher() -> Build:
    """Return the build of the jar that starts the sandbox's daemons and holds the example jobs."""
    sources = sorted(Path(__file__).parent.glob("java/**/*.java"))

    def make(folder: Path) -> None:
        hadoop.compile_jar(
            folder / JAR,
            sources,
            hadoop.class_path(),
            main_class="pydoopjobs.examples.Examples",
        )

    name = f"sandbox-{fingerprint(hadoop.build().name, *sources)}"
    return Build(name, "Compiling the sandbox's launcher", make)


def guarded_environment() -> dict[str, str]:
    """Return the environment variables for one of the sandbox's JVMs.

    They preload the library that refuses other accounts, and leave out any other Hadoop's settings.
    """
    foreign = ("HADOOP_", "YARN_", "JAVA_TOOL_OPTIONS", "_JAVA_OPTIONS", "JDK_JAVA_OPTIONS")
    env = {name: value for name, value in os.environ.items() if not name.startswith(foreign)}
    # By name and search path, because LD_PRELOAD cannot hold a path with a space.
    libraries = [str(guard().ensure()), *filter(None, [env.get("LD_LIBRARY_PATH")])]
    return env | {"LD_PRELOAD": GUARD, "LD_LIBRARY_PATH": ":".join(libraries)} | utf8_locale()


def utf8_locale() -> dict[str, str]:
    """Return the variables that give Java a UTF-8 locale.

    Java spells file names and arguments in the locale's encoding.
    """
    return {"LC_ALL": "C.UTF-8"}


class Sandbox:
    """The user's private Hadoop: its folder and its daemons."""

    def __init__(self, home: Path | None = None) -> None:
        self.home = home or data_dir()
        self.conf = self.home / "conf"
        self.run = self.home / "run"

    def pid(self, daemon: str) -> int | None:
        """Return the process ID of a daemon such as `hdfs`, or None if it is not running."""
        return locks.holder(self.run / f"{daemon}.lock")

    def serving(self, daemon: str) -> bool:
        """Return whether a daemon is running, and has finished starting."""
        return self.pid(daemon) is not None and (self.run / f"{daemon}.ready").exists()

    def address(self) -> str:
        """Return the URI of the sandbox's HDFS, which may have another port at each start."""
        return user_settings.properties_in(self.conf / "core-site.xml")["fs.defaultFS"]

    def variables(self, conf: Path) -> dict[str, str]:
        """Return HADOOP_HOME and the like for the sandbox, with `conf` as HADOOP_CONF_DIR."""
        homes = {f"HADOOP{part}_HOME": str(self.home) for part in ("", "_COMMON", "_MAPRED")}
        return homes | {"HADOOP_CONF_DIR": str(conf)}

    def describe(self) -> str:
        """Return the sandbox's state in words, with a line for each of its addresses."""
        running = [daemon for daemon in ("hdfs", "yarn", "history") if self.serving(daemon)]
        pids = ", ".join(f"{NAMES[daemon]} (pid {self.pid(daemon)})" for daemon in running)
        lines = [f"{'running: ' + pids if running else 'stopped'}; its files are in {self.home}"]
        for daemon in running:
            lines += (self.run / f"{daemon}.ready").read_text().expandtabs(18).splitlines()
        return "\n  ".join(lines)

    def create(self) -> None:
        """Make the sandbox's folder, or check that we can open the format of an existing one."""
        if re.search(r"[,:$]", str(self.home)):
            raise UserError(f"Hadoop cannot use {self.home}: set PYDOOP_JOBS_HOME without , : or $")
        self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        version = self.home / "format"
        if any(not name.startswith(".") for name in os.listdir(self.home)) and not version.exists():
            raise UserError(f"{self.home} holds other files: set PYDOOP_JOBS_HOME to a new folder")
        if self.home.stat().st_uid != os.geteuid():
            raise UserError(f"{self.home} belongs to another account: set PYDOOP_JOBS_HOME")
        self.home.chmod(0o700)
        if not version.exists():
            with whole_file(version) as stream:
                stream.write(f"{FORMAT}\n".encode())
        if (found := version.read_text().strip()) != FORMAT:
            raise UserError(f"{self.home} has format {found}, which needs a newer pydoop-jobs")
        for name in ("conf", "run", "logs", "tmp"):
            (self.home / name).mkdir(exist_ok=True)

    @contextmanager
    def in_use(self, *, yarn: bool = False, history: bool = False) -> Iterator[int]:
        """Start HDFS, and any other daemon asked for, and keep them running within the `with`.

        It gives the descriptor of a lock. An idle sandbox does not stop while that is open.
        """
        self.create()
        with locks.holding(self.run / "busy.lock", shared=True) as busy:
            os.utime(busy)
            self._require_this_machine()
            for daemon, is_wanted in {"hdfs": True, "yarn": yarn, "history": history}.items():
                if is_wanted and not self.serving(daemon):
                    self._start(daemon)
            yield busy

    def _require_this_machine(self) -> None:
        """Refuse to use a sandbox that is running on another machine.

        Login machines often share their home folders.
        """
        if self.pid("hdfs") is not None:
            host = (self.run / "host").read_text()
            if host != socket.gethostname():
                raise UserError(f"the sandbox runs on {host}: work there, or stop it there")

    def _start(self, daemon: str) -> None:
        jar = launcher().ensure() / JAR
        log = self.home / f"logs/{daemon}.log"
        with locks.holding(self.run / "start.lock"):
            for _ in range(START_ATTEMPTS):
                process = None if self.pid(daemon) is not None else self._spawn(daemon, jar, log)
                if self._comes_up(daemon, process):
                    return
                self.end(daemon)
                if "BindException" not in (logged := log.read_text(errors="replace")):
                    break
        cause = next(iter(re.findall(r"^Cause: (.*)", logged, re.M)), "it gave no cause")
        raise UserError(f"the sandbox's {NAMES[daemon]} did not start: {cause} ({log})")

    def _comes_up(self, daemon: str, process: subprocess.Popen[bytes] | None) -> bool:
        deadline = time.monotonic() + START_SECONDS
        with Progress("Starting") as progress:
            while not self.serving(daemon):
                ended = process is None or process.poll() is not None
                if (ended and self.pid(daemon) is None) or time.monotonic() > deadline:
                    return False
                progress.show(NAMES[daemon])
                time.sleep(0.02)
        return True

    def _spawn(self, daemon: str, jar: Path, log: Path) -> subprocess.Popen[bytes]:
        say(f"Starting the sandbox's {NAMES[daemon]}")
        (self.run / f"{daemon}.ready").unlink(missing_ok=True)
        if daemon == "hdfs":
            self.end("yarn")  # One that outlived its HDFS would hold a dead address.
            self.end("history")
            (self.run / "history.ready").unlink(missing_ok=True)
            (self.run / "host").write_text(socket.gethostname())
            settings.write_for_hdfs(self.home, jar)
        elif daemon == "history":
            settings.write_for_history(self.home)
        elif odd := re.search(r"[^\w/.+@=-]", f"{self.home}{jar}"):  # YARN writes shell scripts.
            raise UserError(f"YARN cannot have {odd[0]!r} in PYDOOP_JOBS_HOME or PYDOOP_JOBS_CACHE")
        else:
            preload = {"LD_PRELOAD": str(guard().ensure() / GUARD)}
            settings.write_for_yarn(self.home, preload | self.variables(self.conf))
        idle = os.environ.get("PYDOOP_JOBS_IDLE_SECONDS", str(IDLE_SECONDS))
        if not idle.isdecimal():
            raise UserError(f"PYDOOP_JOBS_IDLE_SECONDS is {idle!r}, not a whole number")
        jars = hadoop.build().ensure()
        command = [hadoop.java(), *settings.java_options(self.home), settings.OPEN_JAVA_LANG]
        command += ["-Xmx1g", "-Xms64m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
        command += [f"-Djava.io.tmpdir={self.home / 'tmp'}", f"-Dhadoop.log.dir={log.parent}"]
        command += ["-cp", f"{self.conf}:{jar}:{jars}/web:{jars}/lib/*"]
        command += [f"pydoopjobs.sandbox.{daemon.title()}", str(self.home), idle]
        with log.open("wb") as output:
            return subprocess.Popen(
                command,
                cwd=self.home,
                env=guarded_environment(),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )

    def stop(self, daemon: str = "hdfs") -> None:
        """End a daemon and those that need it, while no other command can start them."""
        if not self.run.exists():
            return
        self._require_this_machine()
        with locks.holding(self.run / "start.lock"):
            for each in ("yarn", "history", "hdfs", "engine") if daemon == "hdfs" else (daemon,):
                self.end(each)

    def end(self, daemon: str) -> None:
        """End one daemon's process, and kill it if it lingers."""
        pid = self.pid(daemon)
        if pid is None:
            return
        if pid <= 0:
            raise UserError("the sandbox runs in another container: stop it there")
        for ending, patience in ((signal.SIGTERM, 15), (signal.SIGKILL, 15)):
            with suppress(ProcessLookupError):
                os.kill(pid, ending)
            deadline = time.monotonic() + patience
            while time.monotonic() < deadline:
                if self.pid(daemon) != pid:
                    return
                time.sleep(0.02)
        raise UserError(f"process {pid}, the sandbox's {NAMES[daemon]}, does not end")
