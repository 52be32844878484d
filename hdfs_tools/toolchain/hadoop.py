"""Fetches Hadoop's jars with Maven, checks their hashes, and compiles Java against them."""

import functools
import hashlib
import os
import shutil
import subprocess
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from hdfs_tools.errors import UserError
from hdfs_tools.toolchain import tools
from hdfs_tools.toolchain.builds import Build, fingerprint, run_tool

VERSION = "3.5.0"
OLDEST_JAVA, OLDEST_HADOOP = 8, (3, 1)  # The oldest versions that a cluster may have.
LOCK = Path(__file__).with_name("hadoop.lock")
EMPTY_PROJECT = """<project><modelVersion>4.0.0</modelVersion><packaging>pom</packaging>
<groupId>pydoopjobs</groupId><artifactId>jars</artifactId><version>1</version></project>"""
EXTENSION = """<component-set><components><component>
<role>org.apache.maven.AbstractMavenLifecycleParticipant</role>
<role-hint>fetch-jars</role-hint><implementation>FetchJars</implementation>
</component></components></component-set>"""
WEB_FOLDERS = ("webapps/hdfs/", "webapps/datanode/", "webapps/static/")
QUICK_START = "-XX:TieredStopAtLevel=1"


def _maven_options(scratch: Path) -> list[str]:
    import ssl
    from urllib.parse import urlsplit
    from urllib.request import getproxies

    options = [f"-Dsystem.certificates={ssl.get_default_verify_paths().cafile}"]
    options += [
        "-Daether.connector.basic.threads=16",
        f"-Dmaven.ext.class.path={scratch}/fetch.jar",
    ]
    if not Path("~/.m2").expanduser().exists():  # Nobody would use a second copy of the jars.
        options += [f"-Dmaven.repo.local={scratch}/repository"]
    if (proxy := urlsplit(getproxies().get("https", ""))).hostname:
        options += [f"-Dhttps.proxyHost={proxy.hostname}", f"-Dhttps.proxyPort={proxy.port or 80}"]
        options += ["-Daether.connector.http.useSystemProperties=true"]
    return options


def _maven_jars(mvn: Path) -> str:
    """Return the jars of the Maven installation.

    A version manager's `mvn` may stand anywhere, so Maven is asked if need be.
    """
    home = mvn.resolve().parents[1]
    if not any(home.glob("lib/maven-core*")):
        printed = subprocess.run(
            [mvn, "-B", "-v"], capture_output=True, text=True, check=False
        ).stdout
        home = Path(printed.partition("Maven home: ")[2].partition("\n")[0])
    return f"{home}/lib/*"


def fetch_jars(folder: Path, pinned: Mapping[str, str]) -> None:
    """Put jars into the folder's `lib`. `pinned` has each one's hash, by its Maven name."""
    (plexus := folder / "scratch/extension/META-INF/plexus").mkdir(parents=True)
    (plexus / "components.xml").write_text(EXTENSION)
    (scratch := folder / "scratch").joinpath("pom.xml").write_text(EMPTY_PROJECT)
    (scratch / "wanted.txt").write_text("\n".join(pinned))
    (folder / "lib").mkdir()
    mvn = tools.maven()
    compile_jar(
        scratch / "fetch.jar",
        [LOCK.with_name("FetchJars.java")],
        _maven_jars(mvn),
        scratch / "extension",
    )
    env = {
        "JAVA_HOME": str(tools.jdk()),
        "MAVEN_OPTS": f"{os.environ.get('MAVEN_OPTS', '')} {QUICK_START}",
    }
    command = [
        str(mvn),
        "--batch-mode",
        "--quiet",
        "--update-snapshots",
        *_maven_options(scratch),
        "validate",
    ]
    run_tool("Maven", command, scratch, env)
    shutil.rmtree(scratch)
    for jar in (folder / "lib").iterdir():
        if hashlib.sha256(jar.read_bytes()).hexdigest() not in pinned.values():
            raise UserError(f"Maven gave a {jar.name} whose hash is not the pinned one")


def _fetch(folder: Path) -> None:
    lines = LOCK.read_text().splitlines()
    fetch_jars(folder, dict(line.split() for line in lines if line[:1] != "#"))
    add_web_folders(folder)


def add_web_folders(folder: Path) -> None:
    """Extract the NameNode's and DataNode's web pages, which only HDFS's test jar has."""
    for name in WEB_FOLDERS:  # The daemons need them, if only empty.
        (folder / "web" / name).mkdir(parents=True)
    for tests in folder.glob("lib/hadoop-hdfs-*-tests.jar"):
        with zipfile.ZipFile(tests) as jar:
            pages = [name for name in jar.namelist() if name.startswith(WEB_FOLDERS)]
            jar.extractall(folder / "web", pages)
        tests.rename(folder / tests.name)


@functools.cache
def build() -> Build:
    """Return the build that downloads Hadoop's jars into the cache."""
    return Build(
        f"hadoop-{VERSION}-{fingerprint(LOCK)}",
        f"Fetching Hadoop {VERSION} with Maven, 100 MiB",
        _fetch,
    )


def class_path() -> str:
    """Return the class path of Hadoop's jars. Its `hadoop-*` jars come first, for speed."""
    jars = (build().ensure() / "lib").glob("*.jar")
    return ":".join(map(str, sorted(jars, key=lambda jar: (jar.name[:7] != "hadoop-", jar.name))))


def java() -> str:
    """Return the `java` program of the JDK in use."""
    return str(tools.jdk() / "bin/java")


def compile_jar(
    jar: Path,
    sources: Sequence[Path],
    against: str,
    resources: Path | None = None,
    *,
    release: int = tools.OLDEST_JDK,
    main_class: str = "",
) -> None:
    """Compile Java sources into a jar. `against` is their class path."""
    classes = jar.with_suffix(".classes")
    if resources:
        shutil.copytree(resources, classes)
    options: list[str | Path] = [f"--release={release}", "-proc:none", "-encoding", "UTF-8"]
    options += ["-nowarn"]
    options += [f"-J{QUICK_START}", "-J-XX:+UseSerialGC", "-classpath", against, "-d", classes]
    run_tool("javac", [tools.jdk() / "bin/javac", *options, *sources], jar.parent)
    with zipfile.ZipFile(jar, "w", zipfile.ZIP_DEFLATED) as archive:
        main = f"Main-Class: {main_class}\n" if main_class else ""
        archive.writestr("META-INF/MANIFEST.MF", f"Manifest-Version: 1.0\n{main}")
        for file in sorted(classes.rglob("*")):
            archive.write(file, file.relative_to(classes))
    shutil.rmtree(classes)
