"""Implements `hadoop`, `hdfs`, `mapred` and `yarn` by running Hadoop's classes on the sandbox."""

import contextlib
import fnmatch
import os
import sys
from pathlib import Path
from typing import NoReturn

from hdfs_tools import engines
from hdfs_tools.cluster import installation
from hdfs_tools.console import say
from hdfs_tools.errors import UserError
from hdfs_tools.sandbox import (
    client_options,
    daemons,
    file_shell,
    layout,
    settings,
    switches,
    user_settings,
)
from hdfs_tools.sandbox.addresses import USUAL_HDFS
from hdfs_tools.sandbox.daemons import Sandbox, guarded_environment
from hdfs_tools.sandbox.subcommands import APPLICATION_CLI, CLASSES, EVERYWHERE, why_unknown
from hdfs_tools.toolchain import hadoop, tools

RUN_JOBS = ("util.RunJar", "tools.DistCp", "mapred.pipes.Submitter")
ASK_YARN = ("yarn.", "mapred.JobClient", "mapred.JobQueueClient")
SHOWN_VARIABLES = ("JAVA_HOME", "HADOOP_COMMON_HOME", "HADOOP_MAPRED_HOME", "HADOOP_CONF_DIR")


def _without_general_options(sandbox: Sandbox, words: list[str]) -> list[str]:
    """Act on the options before a subcommand, and return the words after them."""
    while words[:1] in (["--config"], ["--loglevel"]) and len(words) > 1:
        if words[0] == "--loglevel":
            os.environ["HADOOP_LOGLEVEL"] = words[1]
        elif not engines.cluster_conf() and sandbox.home not in Path(words[1]).absolute().parents:
            say(f"The sandbox reads {sandbox.home / user_settings.FOLDER}, and not {words[1]}")
        words = words[2:]
    return words


def _is_our_streaming(sandbox: Sandbox, name: str, rest: list[str]) -> bool:
    if name != "jar" or not rest:
        return name == "streaming"
    jar, ours = Path(rest[0]), sandbox.home / layout.STREAMING_JAR
    is_missing = not jar.exists() or jar.resolve() == ours.resolve()
    return is_missing and fnmatch.fnmatch(jar.name, "hadoop*streaming*")


def _with_our_examples(jar: str) -> str:
    """Return our examples jar if `jar` names a missing examples jar of Hadoop's, or else `jar`."""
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


def _run_class(
    sandbox: Sandbox, name: str, arguments: list[str], users_options: list[str], *, yarn: bool
) -> NoReturn:
    is_for_hdfs = name.startswith("org.apache.hadoop.hdfs.") and ".GetConf" not in name
    is_standalone = layout.is_standalone() and not yarn and not is_for_hdfs
    conf = settings.write_for_standalone(sandbox.home) if is_standalone else sandbox.conf
    class_path = client_options.class_path([str(conf), f"{hadoop.build().ensure()}/lib/*"])
    needs_hdfs = not is_standalone or any("hdfs://" in word for word in arguments)
    with contextlib.ExitStack() as running:
        if needs_hdfs:
            os.set_inheritable(running.enter_context(sandbox.in_use(yarn=yarn)), True)
            arguments = [USUAL_HDFS.sub(sandbox.address(), word) for word in arguments]
        if name.endswith(".Classpath") and not arguments:  # As Hadoop's own script, with no Java.
            print(":".join(class_path))
            sys.exit()
        is_tuned = users_options or any(map(os.environ.get, client_options.READ_BY_JAVA))
        is_warm = name.endswith(".FsShell") and not is_standalone and not is_tuned
        if is_warm and (status := file_shell.run(sandbox, arguments)) is not None:
            sys.exit(status)
        options = settings.java_options(sandbox.home)
        if not name.endswith(".RunJar"):  # Any other command is over before Java has warmed up.
            options += ["-XX:TieredStopAtLevel=1", *([] if is_tuned else ["-XX:+UseSerialGC"])]
        if yarn:
            options.append(f"-D{settings.FRAMEWORK_PROPERTY}=yarn")
        java = [hadoop.java(), *options, *users_options, "-cp", ":".join(class_path)]
        env = os.environ | guarded_environment() | sandbox.variables(conf)
        os.execve(java[0], [*java, name, *arguments], env)


def _run_streaming(flags: list[str], *, yarn: bool) -> NoReturn:
    os.environ.update({engines.ENGINE_VARIABLE: "yarn"} if yarn else {})
    os.environ["PYDOOP_JOBS_COMMAND"] = "pydoop-jobs"
    if os.environ.get("HADOOP_USER_NAME", settings.account()) != settings.account() and (
        not engines.cluster_conf() and not layout.is_standalone()
    ):
        raise UserError(
            f"Streaming runs as {settings.account()}, who owns the sandbox: unset HADOOP_USER_NAME"
        )
    os.execv(sys.executable, [sys.executable, "-P", "-m", "pydoop_jobs", "streaming", *flags])


def _run_tool(sandbox: Sandbox, tool: str, words: list[str]) -> None:
    """Run `hadoop`, `hdfs`, `mapred` or `yarn`."""
    name, *rest = _without_general_options(sandbox, words) or [""]
    on_yarn = _jobs_go_to_yarn(sandbox, tool, name, rest)
    if _is_our_streaming(sandbox, name, rest):
        _run_streaming(rest[1:] if name == "jar" else rest, yarn=on_yarn)
    if engines.cluster_conf():
        os.execv(theirs := installation.command(tool), [theirs, *words])
    options = client_options.java_options(tool, name)
    if name == "namenode" and "-format" in rest:
        say("The sandbox formats itself, so this is not needed. Nothing was erased.")
    elif name == "envvars":
        variables = sandbox.variables(sandbox.conf) | {"JAVA_HOME": str(tools.jdk())}
        print(*(f"{each}='{variables[each]}'" for each in SHOWN_VARIABLES), sep="\n")
    elif name == "--daemon" or name in switches.JVM_OF.keys() - CLASSES[tool].keys():
        sys.exit(switches.switch(sandbox, rest if name == "--daemon" else ["start", name]))
    elif known := (CLASSES[tool] | EVERYWHERE).get(name):
        yarn = known.startswith(ASK_YARN) or (on_yarn and known in RUN_JOBS)
        if known == APPLICATION_CLI:
            rest.insert(0, "application" if name == "app" else name)
        if name == "jar" and rest:
            rest[0] = _with_our_examples(rest[0])
        _run_class(sandbox, f"org.apache.hadoop.{known}", rest, options, yarn=yarn)
    elif "." in name or (tool == "hadoop" and name[:1].isupper()):
        _run_class(sandbox, name, rest, options, yarn=on_yarn)
    else:
        raise UserError(why_unknown(tool, name))


def main(command: str, *arguments: str) -> None:
    """Run `hadoop`, `hdfs`, `mapred`, `yarn` or a start or stop script against the sandbox."""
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
        sys.exit(
            switches.run_script(
                sandbox, command, _without_general_options(sandbox, list(arguments))
            )
        )


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except (UserError, OSError) as mistake:
        sys.exit(f"error: {mistake}")
