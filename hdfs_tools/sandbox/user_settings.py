"""Reads the XML files in the sandbox's `etc/hadoop`, which the user may edit."""

import re
from pathlib import Path
from xml.etree import ElementTree

from hdfs_tools.console import say
from hdfs_tools.errors import UserError

FOLDER = "etc/hadoop"
# A handout's values for these are for another machine, or would open the sandbox to others.
THE_SANDBOXES = re.compile(
    r".*(address|[.-]dirs?|hostname|bind-host|\.port|classpath|[.-]env|env-whitelist|\.filter\..*)"
    r"|.*aux-services.*|hadoop\.security\..*|fs\.default(FS|\.name)"
    r"|mapreduce\.framework\.name|mapred\.job\.tracker"
)
AT_FIRST: dict[str, dict[str, object]] = {
    "core-site.xml": {"fs.defaultFS": "hdfs://localhost:9000"},
    "hdfs-site.xml": {"dfs.replication": 1},
    "mapred-site.xml": {},
    "yarn-site.xml": {},
}


def properties_in(file: Path | str) -> dict[str, str]:
    """Return the settings in one of Hadoop's XML files."""
    if not Path(file).read_bytes().strip():
        return {}
    try:
        entries = ElementTree.parse(file).iter("property")
    except ElementTree.ParseError as mistake:
        raise UserError(f"{file}: {mistake}") from None
    return {entry.findtext("name", "").strip(): entry.findtext("value", "") for entry in entries}


def honoured(home: Path, name: str) -> dict[str, str]:
    """Return the Hadoop settings from one of the user's XML files, such as `hdfs-site.xml`.

    Addresses, folders and security settings are left out, since the sandbox must choose those.
    """
    file = home / FOLDER / name
    if file.parent.is_symlink() or not file.exists():  # 0.2.0 has a link to the sandbox's own.
        return {}
    given = {key: value.strip() for key, value in properties_in(file).items() if key}
    ours = [key for key in given if THE_SANDBOXES.fullmatch(key)]
    if changed := [key for key in ours if given[key] != AT_FIRST[name].get(key)]:
        say(f"The sandbox sets these of {FOLDER}/{name} itself: {', '.join(changed)}")
    return {key: value for key, value in given.items() if key not in ours}


def names_hdfs(home: Path, since: float) -> bool | None:
    """Return whether the user's `core-site.xml` makes HDFS the default file system.

    Return None if the file has not been changed after the time `since`.
    """
    file = home / FOLDER / "core-site.xml"
    if not file.exists() or file.stat().st_mtime <= since:
        return None
    given = properties_in(file)
    address = given.get("fs.defaultFS", given.get("fs.default.name", "")).strip()
    return bool(address) and not address.startswith("file:")
