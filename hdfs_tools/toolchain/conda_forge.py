"""Installs pinned packages from conda-forge. Arguments: PREFIX FINAL_PREFIX GROUP...

`./invoke` also runs this on Python 3.10, to fetch a newer one, so it imports nothing of ours.
"""

import os
import platform
import re
import sys
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

LOCK = Path(__file__).with_name("conda-forge.lock")
RATTLER = "py-rattler==0.30.0"
SUBDIR = {"x86_64": "linux-64"}.get(platform.machine())


class Pin(NamedTuple):
    """One pinned conda-forge package, as a line of the lock file has it."""

    group: str
    subdir: str
    file: str
    size: str
    sha256: str


def pins(*groups: str) -> list[Pin]:
    """Return the pinned packages of a group. There are none for an unknown kind of machine."""
    rows = (Pin(*line.split()) for line in LOCK.read_text().splitlines() if line[:1] != "#")
    return [pin for pin in rows if pin.group in groups and SUBDIR]


def _channel() -> Any:
    """Return the address at which the user's own conda would find conda-forge."""
    import rattler

    alias = os.environ.get("CONDA_CHANNEL_ALIAS")
    for name in filter(
        None, [os.environ.get("CONDARC"), "~/.condarc", "~/.mambarc", "/etc/conda/.condarc"]
    ):
        if not alias and (file := Path(name).expanduser()).is_file():
            found = re.search(
                r"""(?m)^(?:channel_alias| +conda-forge): *["']?([^\s"']+)""", file.read_text()
            )
            alias = found[1] if found else None
    return rattler.Channel(
        "conda-forge", rattler.ChannelConfig(alias.rstrip("/") + "/") if alias else None
    )


def _record(pin: Pin, base_url: str) -> Any:
    import rattler

    name, version, build = re.sub(r"\.conda$|\.tar\.bz2$", "", pin.file).rsplit("-", 2)
    package = rattler.PackageRecord(
        name,
        version,
        rattler.BuildString(build),
        0,
        pin.subdir,
        sha256=bytes.fromhex(pin.sha256),
        size=int(pin.size),
    )
    return rattler.RepoDataRecord(package, pin.file, f"{base_url}{pin.subdir}/{pin.file}", base_url)


def main(prefix: str, final_prefix: str, *groups: str) -> None:
    """Install some groups of packages, in a process that has `rattler`."""
    import asyncio

    import rattler

    base_url = _channel().base_url
    records = [_record(pin, base_url) for pin in pins(*groups)]
    client = rattler.Client.from_config(
        rattler.Config.load_from_default_locations("pixi"), timeout=600
    )
    with tempfile.TemporaryDirectory(dir=prefix) as downloads:
        installing = rattler.install(
            records,
            prefix,
            cache_dir=Path(downloads),
            client=client,
            show_progress=False,
            execute_link_scripts=False,
            alternative_target_prefix=final_prefix,
        )
        try:
            asyncio.run(installing)
        except Exception as failure:
            print(f"cannot fetch from {base_url}: {failure}", file=sys.stderr, flush=True)
            sys.exit(1)


if __name__ == "__main__":
    main(*sys.argv[1:])
    os._exit(0)  # Rattler's threads may crash a Python that is shutting down.
