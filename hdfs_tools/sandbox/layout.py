"""Lays the sandbox's folder out as a `HADOOP_HOME`, and gives the variables for a shell."""

import os
import shlex
import shutil
import sys
import time
import zipfile
from pathlib import Path

from hdfs_tools import engines
from hdfs_tools.cluster import installation
from hdfs_tools.places import cache_dir, whole_file
from hdfs_tools.sandbox import daemons, locks, settings, switches, user_settings
from hdfs_tools.sandbox.daemons import Sandbox
from hdfs_tools.toolchain import hadoop, pydoop, tools
from hdfs_tools.toolchain.builds import fingerprint

TOOLS = ("hadoop", "hdfs", "mapred", "yarn")
STREAMING_JAR = f"share/hadoop/tools/lib/hadoop-streaming-{hadoop.VERSION}.jar"
EXAMPLES_JAR = f"share/hadoop/mapreduce/hadoop-mapreduce-examples-{hadoop.VERSION}.jar"
ALL_JARS = "share/hadoop/classpath.jar"  # It names the others, since libhdfs expands no `*`.
STANDALONE_VARIABLE = "PYDOOP_JOBS_STANDALONE"  # The time at which standalone mode was asked for.
INSERT_GN = "from pydoop_jobs.cli import insert_gn; insert_gn()"
STARTUP_FOLDER = shlex.quote(str(Path(__file__).with_name("python_startup")))
STARTUP = f'export PYTHONPATH={STARTUP_FOLDER}"${{PYTHONPATH:+:$PYTHONPATH}}"\n'
PROJECTS = ("common", "hdfs", "mapreduce", "yarn")


def is_standalone() -> bool:
    """Return whether Hadoop is in standalone mode, where paths are local files and not HDFS."""
    if engines.cluster_conf():
        return False
    since = float(os.environ.get(STANDALONE_VARIABLE) or 0)
    names_hdfs = user_settings.names_hdfs(Sandbox().home, since)
    return bool(since) if names_hdfs is None else not names_hdfs


def install_commands(sandbox: Sandbox) -> Path:
    """Write the sandbox's `hadoop`, `hdfs` and other wrapper scripts, and return their folder."""
    sandbox.create()
    (folder := sandbox.home / "bin").mkdir(exist_ok=True)
    places = [f"PYDOOP_JOBS_HOME={sandbox.home}", f"PYDOOP_JOBS_CACHE={cache_dir().absolute()}"]
    # pip may have put our own scripts anywhere, as it does for `--user`.
    ours = ["PYDOOP_JOBS_COMMAND=pydoop-jobs", sys.executable, "-P", "-m", "pydoop_jobs"]
    commands = {"pydoop-jobs": ours, "pydoop": [*ours, "pydoop"], "pydoop3": [*ours, "pydoop"]}
    commands["insert_gn"] = [sys.executable, "-P", "-c", INSERT_GN]
    commands["pydoop-python"] = [*places, sys.executable]
    for name in [*TOOLS, *switches.SCRIPTS, "jps", "python2", "python2.7"]:
        commands[name] = [*places, sys.executable, "-P", "-m", "hdfs_tools.sandbox.shell", name]
    for name, command in commands.items():
        with whole_file(folder / name) as script:
            startup = STARTUP if name == "pydoop-python" else ""
            script.write(os.fsencode(f'#!/bin/sh\n{startup}exec env {shlex.join(command)} "$@"\n'))
            os.fchmod(script.fileno(), 0o700)
    return folder


def hadoop_command(conf: Path) -> str:
    """Return the path of the `hadoop` command for a configuration: the sandbox's or a cluster's."""
    sandbox = Sandbox()
    if conf != sandbox.conf:
        return installation.command()
    return str(install_commands(sandbox) / "hadoop")


def _link(link: Path, target: Path | str) -> None:
    link.parent.mkdir(parents=True, exist_ok=True)
    link.unlink(missing_ok=True)
    link.symlink_to(target)


def _write_jar(file: Path, manifest_entry: str) -> None:
    with whole_file(file) as stream, zipfile.ZipFile(stream, "w") as jar:
        jar.writestr("META-INF/MANIFEST.MF", f"Manifest-Version: 1.0\n{manifest_entry}\n")


def _link_libraries(home: Path) -> None:
    """Link Hadoop's jars into the folders where handouts look for them.

    Jars that the user added stay.
    """
    share, jars = home / "share/hadoop", hadoop.build().ensure() / "lib"
    links = {
        home / "sbin": Path("bin"),
        home / EXAMPLES_JAR: daemons.launcher().ensure() / daemons.JAR,
        home / "lib/native/libhdfs.so": pydoop.libhdfs().ensure() / "libhdfs.so",
    }
    stamp, wanted = home / "run/linked", fingerprint(str(jars), repr(links))
    if stamp.exists() and stamp.read_text() == wanted:
        return
    for old in share.rglob("*.jar"):
        if old.is_symlink() and old.readlink().parent.parent.name.startswith("hadoop-"):
            old.unlink()
    for jar in jars.iterdir():
        projects = (project for project in PROJECTS if jar.name.startswith(f"hadoop-{project}-"))
        links[share / next(projects, "common/lib") / jar.name] = jar
    for link, target in links.items():
        _link(link, target)
    for project in (*PROJECTS, "tools"):
        (share / project / "lib").mkdir(parents=True, exist_ok=True)
    _write_jar(home / STREAMING_JAR, "Comment: `hadoop jar` runs our own Streaming instead.")
    inner = (link.relative_to(share) for link in sorted(links) if links[link].parent == jars)
    _write_jar(home / ALL_JARS, "Class-Path: " + "\n  ".join(map(str, inner)))
    stamp.write_text(wanted)


def _start_user_settings(home: Path) -> None:
    if (folder := home / user_settings.FOLDER).is_symlink():  # As 0.2.0 left it.
        folder.unlink()
    folder.mkdir(parents=True, exist_ok=True)
    for name, properties in user_settings.AT_FIRST.items():
        if not (folder / name).exists():
            settings.write_xml(folder / name, properties)
    if not (script := folder / "hadoop-env.sh").exists():
        script.write_text("# The sandbox finds its own Java, and does not read this file.\n")


def _path_after(*folders: str) -> str:
    return ":".join([*folders, os.environ.get("PATH", os.defpath)])


def variables(engine: str, *, standalone: bool) -> dict[str, str]:
    """Lay the sandbox out as a HADOOP_HOME, and return the variables that `invoke env` prints."""
    sandbox = Sandbox()
    home, commands = sandbox.home, str(install_commands(sandbox))
    if engine == "cluster":
        return {"PATH": _path_after(commands), "PYDOOP_JOBS_HOME": str(home)}
    with locks.holding(sandbox.run / "layout.lock"):
        _link_libraries(home)
        _start_user_settings(home)
    is_local = standalone or user_settings.names_hdfs(home, 0) is False
    conf = settings.write_for_standalone(home) if is_local else sandbox.conf
    usual_javac = Path(shutil.which("javac") or "").resolve()
    java = [] if usual_javac.is_relative_to(tools.jdk().resolve()) else [f"{tools.jdk()}/bin"]
    # For libhdfs, and for a plain `javac`. The user's own classes come first.
    user_entries = [
        each for each in (os.environ.get("CLASSPATH") or ".").split(":") if str(home) not in each
    ]
    return {
        "PATH": _path_after(commands, *java),
        "PYDOOP_JOBS_HOME": str(home),
        **sandbox.variables(conf),
        "JAVA_HOME": str(tools.jdk()),
        "CLASSPATH": ":".join([*user_entries, str(conf), str(home / ALL_JARS)]),
        engines.ENGINE_VARIABLE: engine,
        STANDALONE_VARIABLE: str(time.time()) if standalone else "",
    }
