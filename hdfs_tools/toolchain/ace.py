"""Fetches Ace, the code editor in the workbench's pages, from its WebJar."""

import shutil
import zipfile
from pathlib import Path

from hdfs_tools.toolchain import hadoop
from hdfs_tools.toolchain.builds import Build, fingerprint

VERSION = "1.23.4"
SHA256 = "e87cd03fc327901598b8eb4da557976ef342180074fc9f4a9f35f6b605385161"
SCRIPTS = (  # In the order in which a page loads them.
    "ace.js",
    "ext-language_tools.js",
    "ext-searchbox.js",
    "mode-python.js",
    "theme-chrome.js",
    "theme-tomorrow_night.js",
)


def _unpack(folder: Path) -> None:
    hadoop.fetch_jars(folder, {f"org.webjars:ace:jar:{VERSION}": SHA256})
    with zipfile.ZipFile(folder / f"lib/ace-{VERSION}.jar") as jar:
        for name in SCRIPTS:
            script = jar.read(f"META-INF/resources/webjars/ace/{VERSION}/src-min-noconflict/{name}")
            (folder / name).write_bytes(script)
    shutil.rmtree(folder / "lib")


def build() -> Build:
    """Return the build that fetches the Ace editor's scripts."""
    name = f"ace-{fingerprint(SHA256, *SCRIPTS)}"
    return Build(name, "Fetching the editor with Maven, 12 MiB", _unpack)
