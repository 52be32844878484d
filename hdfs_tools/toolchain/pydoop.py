"""Pydoop, built from its source distribution, since `pip install pydoop` fails."""

import functools
import shutil
import sys
import sysconfig
from pathlib import Path

from hdfs_tools.toolchain.builds import Build, fingerprint, run_tool
from hdfs_tools.toolchain.prerequisites import TIRPC_HEADERS, jdk

VERSION = "2.0.0"
SHA256 = "c7eb2ad8c36d2a75dc1c6cee701928334614f2e862a70798b0cb278e3102f77d"
SETUPTOOLS = "setuptools==79.0.1"  # Pydoop's setup.py needs pkg_resources, which later ones lack.
PIP = [sys.executable, "-m", "pip", "--disable-pip-version-check", "--no-input"]

PIPES = "src/it/crs4/pydoop/mapreduce/pipes"
PIPES_PROTOCOL = ["BinaryProtocol.java", "DownwardProtocol.java", "UpwardProtocol.java"]
EDITS = [
    ("pydoop/__init__.py", "SafeConfigParser", "ConfigParser"),  # Gone from Python 3.12.
    # Of its Java we need the protocol alone, and that is compiled for each Hadoop.
    ("setup.py", "self.build_java()", "pass"),
    (f"{PIPES}/BinaryProtocol.java", "Submitter.getKeepCommandFile(config)", "false"),
    (f"{PIPES}/BinaryProtocol.java", "\nclass Binary", "\npublic class Binary"),
    (f"{PIPES}/DownwardProtocol.java", "\ninterface ", "\npublic interface "),
    (f"{PIPES}/UpwardProtocol.java", "\ninterface ", "\npublic interface "),
    (f"{PIPES}/TaskLog.java", "IOUtils.cleanup(LOG,", "IOUtils.closeStreams("),  # Gone from Hadoop.
    # This runs for every record, and builds its string even when nothing is logged.
    (f"{PIPES}/BinaryProtocol.java", 'LOG.debug("Handling uplink command " + cmd);', ""),
    # It reads each record into a new array, and then copies that.
    (
        f"{PIPES}/BinaryProtocol.java",
        "byte[] buffer;",
        "byte[] buffer; if (obj instanceof BytesWritable) { var into = (BytesWritable) obj;"
        " into.setSize(0); into.setSize(numBytes);"
        " inStream.readFully(into.getBytes(), 0, numBytes); return; }",
    ),
]


def download(scratch: Path) -> Path:
    """The source tree, as released. pip fetches it, so that the user's own index is used."""
    run_tool("pip", [*PIP, "install", "--no-user", "--target", "tools", SETUPTOOLS], scratch)
    (scratch / "pinned.txt").write_text(f"pydoop=={VERSION} --hash=sha256:{SHA256}\n")
    options = ["--no-deps", "--no-build-isolation", "--require-hashes", "-r", "pinned.txt"]
    run_tool("Downloading Pydoop", [*PIP, "download", *options], scratch, _environment(scratch))
    run_tool("tar", ["tar", "--no-same-owner", "-xzf", f"pydoop-{VERSION}.tar.gz"], scratch)
    return scratch / f"pydoop-{VERSION}"


def _environment(scratch: Path) -> dict[str, str]:
    return {
        "PYTHONPATH": str(scratch / "tools"),
        "JAVA_HOME": str(jdk()),
        "CPPFLAGS": f"-I{TIRPC_HEADERS} -w -fpermissive -g0",
        "LDFLAGS": "-Wl,--no-as-needed -ltirpc",
    }


def _make(folder: Path) -> None:
    (scratch := folder / "scratch").mkdir()
    source = download(scratch)
    for name, old, new in EDITS:
        (source / name).write_text((source / name).read_text().replace(old, new))
    site = folder / "site"
    setup = [sys.executable, "setup.py", "build", f"--build-lib={site}", "--parallel=2"]
    run_tool("Compiling Pydoop", setup, source, _environment(scratch))
    run_tool("compileall", [sys.executable, "-m", "compileall", "-q", site], folder)
    shutil.copytree(source / "src/it", folder / "java/src/it")
    shutil.copytree(source / "lib", folder / "java/lib")
    (resources := folder / "java/resources" / PIPES.removeprefix("src/")).mkdir(parents=True)
    shutil.copy(source / "pydoop.properties", resources)
    shutil.rmtree(scratch)


@functools.cache
def build() -> Build:
    name = f"pydoop-{VERSION}-{sysconfig.get_config_var('SOABI')}-{fingerprint(repr(EDITS))}"
    return Build(name, f"Building Pydoop {VERSION}, about half a minute", _make)


def site() -> Path:
    """The folder from which `pydoop` is imported."""
    return build().ensure() / "site"


def java_tree() -> Path:
    return build().ensure() / "java"


def protocol_sources() -> list[Path]:
    return [java_tree() / PIPES / name for name in PIPES_PROTOCOL]
