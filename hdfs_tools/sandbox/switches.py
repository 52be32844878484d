"""Starts, stops and lists the daemons for scripts such as `start-dfs.sh` and for `jps`."""

from hdfs_tools.console import say
from hdfs_tools.errors import UserError
from hdfs_tools.sandbox.daemons import Sandbox

SCRIPTS = [f"{verb}-{what}.sh" for verb in ("start", "stop") for what in ("dfs", "yarn", "all")]
SCRIPTS += ["hadoop-daemon.sh", "yarn-daemon.sh", "mr-jobhistory-daemon.sh"]
ON_YARN = "run/jobs-on-yarn"  # From `start-yarn.sh` until YARN stops.
# Each of the sandbox's JVMs, with the daemons in it.
DAEMONS = {
    "hdfs": ["NameNode", "DataNode"],
    "yarn": ["ResourceManager", "NodeManager"],
    "history": ["JobHistoryServer"],
}
JVM_OF = {daemon.lower(): jvm for jvm, daemons in DAEMONS.items() for daemon in daemons}
JVM_OF |= {"historyserver": "history", "dfs": "hdfs", "yarn": "yarn"}


def run_script(sandbox: Sandbox, name: str, arguments: list[str]) -> int:
    """Start or stop daemons as a script such as `start-dfs.sh` would. Return the exit status."""
    verb, _, what = name.removesuffix(".sh").partition("-")
    if "daemon" in what:
        return switch(sandbox, arguments)
    everything = "yarn" if verb == "start" else "dfs"  # Each brings the other with it.
    return switch(sandbox, [verb, everything if what == "all" else what])


def switch(sandbox: Sandbox, words: list[str]) -> int:
    """Handle words such as `start namenode`, which follow `--daemon`. Return the exit status."""
    verb, daemon = [*words, "", ""][:2]
    if daemon == "secondarynamenode":
        say("The sandbox needs no SecondaryNameNode: its NameNode saves its state as it starts.")
        return 0
    if verb not in ("start", "stop", "status") or daemon not in JVM_OF:
        raise UserError("give start, stop or status, and a daemon such as namenode")
    jvm = JVM_OF[daemon]
    if verb == "stop":
        sandbox.stop(jvm)
    elif verb == "start":
        with sandbox.in_use(yarn=jvm == "yarn", history=jvm == "history"):
            if jvm == "yarn":
                (sandbox.home / ON_YARN).write_text(str(sandbox.pid("yarn")))
    say(f"The sandbox is {sandbox.describe()}")
    return 1 if verb == "status" and not sandbox.serving(jvm) else 0


def sends_jobs_to_yarn(sandbox: Sandbox) -> bool:
    """Return whether the running YARN was started by `start-yarn.sh`, so that jobs go to it."""
    asked = sandbox.home / ON_YARN
    return asked.exists() and asked.read_text() == str(sandbox.pid("yarn"))


def listed(sandbox: Sandbox) -> list[str]:
    """Return the daemons as `jps` shows them. Two that share a JVM have one process."""
    running = filter(sandbox.serving, DAEMONS)
    return [f"{sandbox.pid(jvm)} {daemon}" for jvm in running for daemon in DAEMONS[jvm]]
