"""Hadoop's commands. They run Hadoop's own classes, bound to the sandbox."""

import contextlib
import fnmatch
import os
import shlex
import sys
from pathlib import Path
from typing import NoReturn

from hdfs_tools import engines
from hdfs_tools.cluster import installation
from hdfs_tools.console import say
from hdfs_tools.errors import UserError
from hdfs_tools.sandbox import daemons, file_shell, layout, settings, switches
from hdfs_tools.sandbox.addresses import USUAL_HDFS
from hdfs_tools.sandbox.daemons import Sandbox, guarded_environment
from hdfs_tools.toolchain import hadoop, tools

EVERYWHERE = {"classpath": "util.Classpath", "version": "util.VersionInfo"}
CLASSES = {
    "hadoop": {
        "fs": "fs.FsShell",
        "dfs": "fs.FsShell",
        "jar": "util.RunJar",
        "job": "mapred.JobClient",
        "fsck": "hdfs.tools.DFSck",
        "dfsadmin": "hdfs.tools.DFSAdmin",
    },
    "hdfs": {
        "dfs": "fs.FsShell",
        "fs": "fs.FsShell",
        "fsck": "hdfs.tools.DFSck",
        "dfsadmin": "hdfs.tools.DFSAdmin",
        "getconf": "hdfs.tools.GetConf",
        "groups": "hdfs.tools.GetGroups",
    },
    "mapred": {"job": "mapred.JobClient", "queue": "mapred.JobQueueClient"},
    "yarn": {
        "jar": "util.RunJar",
        "application": "yarn.client.cli.ApplicationCLI",
        "app": "yarn.client.cli.ApplicationCLI",
        "logs": "yarn.client.cli.LogsCLI",
        "node": "yarn.client.cli.NodeCLI",
        "queue": "yarn.client.cli.QueueCLI",
    },
}


def _without_general_options(words: list[str]) -> list[str]:
    """The sandbox has one configuration, and its own logging."""
    while words[:1] in (["--config"], ["--loglevel"]):
        words = words[2:]
    return words


def _is_our_streaming(sandbox: Sandbox, name: str, rest: list[str]) -> bool:
    if name != "jar" or not rest:
        return name == "streaming"
    jar, ours = Path(rest[0]), sandbox.home / layout.STREAMING_JAR
    is_missing = not jar.exists() or jar.resolve() == ours.resolve()
    return is_missing and fnmatch.fnmatch(jar.name, "hadoop*streaming*")


def _with_our_examples(jar: str) -> str:
    """A handout names that jar by its path in another Hadoop."""
    if fnmatch.fnmatch(Path(jar).name, "hadoop*examples*") and not os.path.exists(jar):
        return str(daemons.launcher().ensure() / daemons.JAR)
    return jar


def _jobs_go_to_yarn(sandbox: Sandbox, tool: str, name: str, arguments: list[str]) -> bool:
    if layout.is_standalone():
        return tool == "yarn" and name != "jar"
    return (
        tool == "yarn"
        or os.environ.get(engines.ENGINE_VARIABLE) == "yarn"
        or "mapreduce.framework.name=yarn" in " ".join(arguments)
        or switches.sends_jobs_to_yarn(sandbox)
    )


def _run_class(sandbox: Sandbox, name: str, arguments: list[str], *, yarn: bool) -> NoReturn:
    is_standalone = layout.is_standalone() and not yarn and ".hdfs.tools.DF" not in name
    conf = settings.write_for_standalone(sandbox.home) if is_standalone else sandbox.conf
    extra = filter(None, [os.environ.get("HADOOP_CLASSPATH")])
    class_path = [str(conf), f"{hadoop.build().ensure()}/lib/*", *extra]
    needs_hdfs = not is_standalone or any("hdfs://" in word for word in arguments)
    with contextlib.ExitStack() as running:
        if needs_hdfs:
            os.set_inheritable(running.enter_context(sandbox.in_use(yarn=yarn)), True)
            arguments = [USUAL_HDFS.sub(sandbox.address(), word) for word in arguments]
        if name.endswith(".Classpath") and not arguments:  # As Hadoop's own script, with no Java.
            print(":".join(class_path))
            sys.exit()
        is_warm = name.endswith(".FsShell") and not is_standalone
        if is_warm and (status := file_shell.run(sandbox, arguments)) is not None:
            sys.exit(status)
        options = settings.java_options(sandbox.home)
        if not name.endswith(".RunJar"):  # Any other command is over before Java has warmed up.
            options += ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
        if yarn:
            options.append(f"-D{settings.FRAMEWORK_PROPERTY}=yarn")
        options += shlex.split(os.environ.get("HADOOP_CLIENT_OPTS", ""))
        command = [hadoop.java(), *options, "-cp", ":".join(class_path), name, *arguments]
        os.execve(command[0], command, guarded_environment())


def _run_tool(sandbox: Sandbox, tool: str, words: list[str]) -> None:
    """Runs `hadoop`, `hdfs`, `mapred` or `yarn`."""
    name, *rest = _without_general_options(words) or [""]
    on_yarn = _jobs_go_to_yarn(sandbox, tool, name, rest)
    if _is_our_streaming(sandbox, name, rest):
        os.environ.update({engines.ENGINE_VARIABLE: "yarn"} if on_yarn else {})
        os.environ["PYDOOP_JOBS_COMMAND"] = "pydoop-jobs"
        flags = rest[1:] if name == "jar" else rest
        os.execv(sys.executable, [sys.executable, "-P", "-m", "pydoop_jobs", "streaming", *flags])
    if engines.cluster_conf():
        os.execv(theirs := installation.command(tool), [theirs, *words])
    if name == "namenode" and "-format" in rest:
        say("The sandbox formats itself, so this is not needed. Nothing was erased.")
    elif name == "--daemon" or name in switches.JVM_OF.keys() - CLASSES[tool].keys():
        sys.exit(switches.switch(sandbox, rest if name == "--daemon" else ["start", name]))
    elif known := (CLASSES[tool] | EVERYWHERE).get(name):
        lists_jobs = known.startswith("mapred.") and sandbox.serving("yarn")
        yarn = lists_jobs or (
            on_yarn and not known.startswith(("fs.", "hdfs.", "util.C", "util.V"))
        )
        if known.endswith("ApplicationCLI"):
            rest.insert(0, "application")
        if name == "jar" and rest:
            rest[0] = _with_our_examples(rest[0])
        _run_class(sandbox, f"org.apache.hadoop.{known}", rest, yarn=yarn)
    elif "." in name or (tool == "hadoop" and name[:1].isupper()):
        _run_class(sandbox, name, rest, yarn=on_yarn)
    else:
        names = [*CLASSES[tool], *EVERYWHERE, *(["streaming"] if tool == "mapred" else [])]
        raise UserError(f"usage: {tool} {'|'.join(names)}|CLASSNAME [ARGUMENTS]")


def main(command: str, *arguments: str) -> None:
    """Runs one of the commands that `layout.py` installs."""
    sandbox = Sandbox()
    if command.startswith("python2"):
        os.execv(python := tools.python2(), [python, *arguments])
    elif command == "jps":
        print(*(f"{line}\n" for line in switches.listed(sandbox)), sep="", end="", flush=True)
        os.execv(jps := f"{tools.jdk()}/bin/jps", [jps, *arguments])
    elif command in CLASSES:
        _run_tool(sandbox, command, list(arguments))
    elif engines.cluster_conf():
        os.execv(theirs := installation.command(command), [theirs, *arguments])
    else:
        sys.exit(switches.run_script(sandbox, command, _without_general_options(list(arguments))))


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except (UserError, OSError) as mistake:
        sys.exit(f"error: {mistake}")
