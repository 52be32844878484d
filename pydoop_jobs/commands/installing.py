"""Defines the commands that build the tools, and report on them."""

from invoke import Context, task

from hdfs_tools.console import say, size_in_words


@task
def setup(_: Context) -> None:
    """Fetch and build everything now, so that nothing later needs the network.

    Other accounts can then name this cache in PYDOOP_JOBS_CACHE.
    """
    from hdfs_tools.places import cache_dir
    from pydoop_jobs.engines import first_use

    first_use.build_missing(with_sandbox=True, everything=True)
    say(f"Everything is in {cache_dir()}")


@task(help={"engine": "cluster also tries each thing that a job needs there, with a tiny job"})
def doctor(_: Context, engine: str | None = None) -> None:
    """Say where each tool comes from, and how much disk is used."""
    import platform
    import shutil
    import sys
    from pathlib import Path

    from hdfs_tools import engines, places
    from hdfs_tools.sandbox.daemons import Sandbox
    from hdfs_tools.toolchain import hadoop, pydoop, tools

    def origin(found: object, group: str) -> str:
        path = tools.fetched(group).path
        fetched = f"{path}, from conda-forge" if path.exists() else "from conda-forge, when needed"
        return f"{found}, this machine's" if found else fetched

    rows = {
        "Python": f"{platform.python_version()}, {sys.base_prefix}",
        "JDK": origin(tools.system_jdk(), "jdk"),
        "Maven": origin(shutil.which("mvn"), "maven"),
        "C++ compiler": origin(shutil.which("g++"), "compiler"),
        "Python headers": origin(next(iter(tools.system_headers()), None), tools.HEADERS),
    }
    for name, tool, source in (("Hadoop", hadoop, "Maven"), ("Pydoop", pydoop, "pip")):
        path = tool.build().path
        where = path if path.exists() else "on first use"
        rows[f"{name} {tool.VERSION}"] = f"{where}, through {source}"
    rows["Sandbox"] = Sandbox().describe()
    chosen = engines.choose(engine)
    rows["Engine"] = f"{chosen}, {engines.DESCRIPTIONS[chosen]}"
    folders = {"cache": places.writable_cache_dir(), "sandbox": places.data_dir()}
    folders |= {"Python packages": Path(sys.prefix)} if sys.prefix != sys.base_prefix else {}
    rows["Disk"] = ", ".join(
        f"{name} {size_in_words(places.disk_use(at))}" for name, at in folders.items()
    )
    for name, state in rows.items():
        print(f"{name:16}{state}")
    if engine == "cluster":
        from pydoop_jobs.engines import checkup
        from pydoop_jobs.styles.choosing import program_of

        for name, state in checkup.findings(program_of("wordcount")):
            print(f"{name:16}{state}", flush=True)
