"""A `hadoop` command that runs Hadoop's own classes, bound to the sandbox."""

import os
import shlex
import sys
import sysconfig
from pathlib import Path

from hdfs_tools.errors import UserError
from hdfs_tools.places import cache_dir, whole_file
from hdfs_tools.sandbox import settings
from hdfs_tools.sandbox.daemons import Sandbox, guarded_environment
from hdfs_tools.toolchain import hadoop

CLASSES = {
    "fs": "org.apache.hadoop.fs.FsShell",
    "dfs": "org.apache.hadoop.fs.FsShell",
    "jar": "org.apache.hadoop.util.RunJar",
    "classpath": "org.apache.hadoop.util.Classpath",
    "version": "org.apache.hadoop.util.VersionInfo",
    "fsck": "org.apache.hadoop.hdfs.tools.DFSck",
}


def install_commands(sandbox: Sandbox) -> Path:
    """Write the commands that `invoke env` puts on PATH, and give their folder."""
    sandbox.create()
    folder = sandbox.home / "bin"
    folder.mkdir(exist_ok=True)
    places = [f"PYDOOP_JOBS_HOME={sandbox.home}", f"PYDOOP_JOBS_CACHE={cache_dir().absolute()}"]
    ours = [*places, sys.executable, "-P", "-m", "hdfs_tools.sandbox.shell"]
    scripts = Path(sysconfig.get_path("scripts"))
    commands = {name: [str(scripts / name)] for name in ("insert_gn", "pydoop-jobs")}
    for name, command in (commands | {"hadoop": ours, "hdfs": ours}).items():
        with whole_file(folder / name) as script:
            script.write(os.fsencode(f'#!/bin/sh\nexec env {shlex.join(command)} "$@"\n'))
            os.fchmod(script.fileno(), 0o700)
    return folder


def exports(sandbox: Sandbox) -> str:
    return (
        f'export PATH={shlex.quote(str(install_commands(sandbox)))}:"$PATH"\n'
        f"export HADOOP_CONF_DIR={shlex.quote(str(sandbox.conf))}\n"
        f"export PYDOOP_JOBS_HOME={shlex.quote(str(sandbox.home))}"
    )


def main(arguments: list[str]) -> None:
    name = arguments[0] if arguments else ""
    if name not in CLASSES and "." not in name:
        raise UserError(f"usage: hadoop {'|'.join(CLASSES)}|CLASSNAME [ARGUMENTS]")
    sandbox = Sandbox()
    extra = filter(None, [os.environ.get("HADOOP_CLASSPATH")])
    class_path = ":".join([str(sandbox.conf), f"{hadoop.build().ensure()}/lib/*", *extra])
    with sandbox.in_use(yarn="mapreduce.framework.name=yarn" in " ".join(arguments)) as busy:
        if arguments == ["classpath"]:  # Hadoop's own script answers this without Java, too.
            print(class_path)
            return
        os.set_inheritable(busy, True)
        options = settings.java_options(sandbox.home)
        options += [] if name == "jar" else ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
        options += shlex.split(os.environ.get("HADOOP_CLIENT_OPTS", ""))
        command = [hadoop.java(), *options, "-cp", class_path, CLASSES.get(name, name)]
        os.execve(command[0], [*command, *arguments[1:]], guarded_environment())


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except UserError as mistake:
        sys.exit(f"error: {mistake}")
