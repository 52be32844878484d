"""Builds Pydoop from its source distribution, since `pip install pydoop` fails."""

import compileall
import functools
import shutil
import sysconfig
from pathlib import Path

from hdfs_tools.toolchain import tools
from hdfs_tools.toolchain.builds import Build, fingerprint, run_tool
from hdfs_tools.toolchain.packages import PIP

VERSION = "2.0.0"
SHA256 = "c7eb2ad8c36d2a75dc1c6cee701928334614f2e862a70798b0cb278e3102f77d"
SETUPTOOLS = "setuptools==79.0.1"  # Pydoop's setup.py needs pkg_resources, which later ones lack.
ABI = sysconfig.get_config_var("SOABI")

PIPES = "src/it/crs4/pydoop/mapreduce/pipes"
PIPES_PROTOCOL = ["BinaryProtocol.java", "DownwardProtocol.java", "UpwardProtocol.java"]
SERIAL = "src/sercore/HadoopUtils/SerialUtils.cc"
EDITS = [
    ("pydoop/__init__.py", "SafeConfigParser", "ConfigParser"),  # Gone from Python 3.12.
    # It would need libtirpc only to put the bytes of a float in order.
    (SERIAL, "#include <rpc/types.h>\n#include <rpc/xdr.h>", "#include <algorithm>"),
    (SERIAL, "XDR xdrs;", ""),
    (
        SERIAL,
        "xdrmem_create(&xdrs, buf, sizeof(float), XDR_ENCODE);\n    xdr_float(&xdrs, &t);",
        "std::reverse_copy((char*) &t, (char*) (&t + 1), buf);",
    ),
    (
        SERIAL,
        "xdrmem_create(&xdrs, buf, sizeof(float), XDR_DECODE);\n    xdr_float(&xdrs, &t);",
        "std::reverse_copy(buf, buf + sizeof t, (char*) &t);",
    ),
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
        "byte[] buffer; if (obj instanceof BytesWritable) {"
        " BytesWritable into = (BytesWritable) obj;"
        " into.setSize(0); into.setSize(numBytes);"
        " inStream.readFully(into.getBytes(), 0, numBytes); return; }",
    ),
]


def download(scratch: Path) -> Path:
    """Download Pydoop's source as released.

    pip fetches it, so that the user's own index is used.
    """
    run_tool(
        "pip",
        [*PIP, "install", "--no-user", "--no-compile", "--target", "tools", SETUPTOOLS],
        scratch,
    )
    (scratch / "pinned.txt").write_text(f"pydoop=={VERSION} --hash=sha256:{SHA256}\n")
    options = ["--no-deps", "--no-build-isolation", "--require-hashes", "-r", "pinned.txt"]
    env = {"PYTHONPATH": str(scratch / "tools"), "JAVA_HOME": str(scratch)}
    run_tool("Downloading Pydoop", [*PIP, "download", *options], scratch, env)
    run_tool("tar", ["tar", "--no-same-owner", "-xzf", f"pydoop-{VERSION}.tar.gz"], scratch)
    return scratch / f"pydoop-{VERSION}"


def _unpack(folder: Path) -> None:
    (scratch := folder / "scratch").mkdir()
    tree = download(scratch)
    for name, old, new in EDITS:
        (tree / name).write_text((tree / name).read_text().replace(old, new))
    # What its setup.py would write.
    properties = (line.split("=") for line in (tree / "pydoop.properties").read_text().split())
    (tree / "pydoop/config.py").write_text(
        "".join(f"{name} = {value!r}\n" for name, value in properties)
    )
    (tree / "pydoop/version.py").write_text(f"version = {VERSION!r}\n")
    (resources := folder / "resources" / PIPES.removeprefix("src/")).mkdir(parents=True)
    for place in (resources, tree / "pydoop"):
        shutil.copy(tree / "pydoop.properties", place)
    for name in ("pydoop", "src", "lib"):
        (tree / name).rename(folder / name)
    shutil.rmtree(scratch)


@functools.cache
def source() -> Build:
    """Return the build that downloads Pydoop's source and patches it for today's tools."""
    name = f"pydoop-source-{fingerprint(SHA256, repr(EDITS))}"
    return Build(name, f"Fetching Pydoop {VERSION} with pip, 1 MiB", _unpack)


@functools.cache
def build() -> Build:
    """Return the build of the `pydoop` package, with its C++ extension compiled for this Python."""

    def make(folder: Path) -> None:
        tree = source().ensure()
        package = shutil.copytree(
            tree / "pydoop", folder / "pydoop", ignore=shutil.ignore_patterns("app")
        )
        sources = sorted((tree / "src/sercore").rglob("*.c*"))
        options = ["-w", "-fpermissive", "-include", "cstdint", f"-I{tree}/src/sercore/HadoopUtils"]
        tools.compiler.make_library(package / "sercore.so", sources, *options)
        compileall.compile_dir(package, quiet=2)

    name = f"pydoop-{ABI}-{fingerprint(source().name, tools.OLD_LIBRARIES)}"
    return Build(name, "Compiling Pydoop", make)


def _compile_with_libhdfs(library: Path, *more_sources: Path) -> None:
    """Compile a library together with libhdfs, Hadoop's C client, whose sources Pydoop carries."""
    libhdfs, jdk = source().ensure() / "src/libhdfs", tools.jdk()
    sources = [each for each in libhdfs.rglob("*.c") if each.parent.name != "windows"]
    headers = [jdk / "include", jdk / "include/linux"]
    headers += [libhdfs / name for name in ("", "include", "os/posix")]
    options = ["-w", "-fpermissive", "-DHAVE_BETTER_TLS", *(f"-I{each}" for each in headers)]
    options += [f"-L{jdk}/lib/server", "-ljvm", "-Wl,--allow-shlib-undefined"]
    tools.compiler.make_library(library, [*sources, *more_sources], *options)


@functools.cache
def hdfs_library() -> Build:
    """Return the build of the compiled module that `pydoop.hdfs` needs."""

    def make(folder: Path) -> None:
        sources = (source().ensure() / "src/native_core_hdfs").glob("*.cc")
        _compile_with_libhdfs(folder / "native_core_hdfs.so", *sources)

    return Build(f"pydoop-hdfs-{ABI}-{fingerprint(source().name)}", "Compiling pydoop.hdfs", make)


@functools.cache
def libhdfs() -> Build:
    """Return the build of the library that `pyarrow.fs.HadoopFileSystem` loads."""
    return Build(
        f"libhdfs-{fingerprint(source().name)}",
        "Compiling libhdfs",
        lambda folder: _compile_with_libhdfs(folder / "libhdfs.so"),
    )


def site() -> Path:
    """Return the folder from which `pydoop` is imported."""
    return build().ensure()


def protocol_sources() -> list[Path]:
    """Return Pydoop's Java for the pipes protocol, which is compiled with ours."""
    return [source().ensure() / PIPES / name for name in PIPES_PROTOCOL]
