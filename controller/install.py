"""Copies the hub and the firewall into a POX checkout's ext/ folder, and takes them out again.

A manifest of checksums tells the installed files, of any release, from files that the user wrote or
edited.
"""

import json
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from .checkout import SetupError

COMPONENTS = ("firewall", "hub")

PACKAGE = "pydoop_controller"  # Many students already have an ext/controller.py.
_MANIFEST = f"{PACKAGE}/installed.json"
_MISC_INIT = "misc/__init__.py"
_MODULES = (
    *("__init__", *COMPONENTS, "matches", "nicira", "origins", "outsiders", "parsing", "pipeline"),
    *("program", "steering", "switch", "tables", "tracking", "watcher", "wire"),
)

# pox.py runs whichever python3 it finds, which may be too old for the components.
_ENTRY = """\
# Installed by pydoop-jobs.
import os, sys

if sys.version_info < (3, 11):
    print("misc.{name} needs Python 3.11 or later, as in: python3.11 pox.py", file=sys.stderr)
    os._exit(1)

from {package}.{name} import launch
"""


def component_files(package: str, folder: str) -> dict[str, bytes]:
    """Return the source files that the hub and firewall need in POX, as {path: content}.

    The code goes under the directory `package`. The directory `folder` gets firewall.py and hub.py,
    short modules by which POX finds each component's launch().
    """
    source = Path(__file__).parent
    paths = [*(source / f"{name}.py" for name in _MODULES), *sorted(source.glob("policy/*.py"))]
    files = {f"{package}/{path.relative_to(source)}": path.read_bytes() for path in paths}
    for name in COMPONENTS:
        files[f"{folder}/{name}.py"] = _ENTRY.format(package=package, name=name).encode()
    return files


def install(pox: Path) -> None:
    """Copy the hub and the firewall into a POX checkout's ext/ folder, or update them there.

    Raises SetupError, and changes nothing, if that would overwrite or hide a user's file.
    """
    ext = pox / "ext"
    _refuse_name_clashes(pox)
    installed = _read_manifest(ext)
    files = component_files(PACKAGE, "misc")
    if not os.path.lexists(ext / _MISC_INIT) or _is_unchanged(ext, _MISC_INIT, installed):
        files[_MISC_INIT] = b'"""Makes POX look here for the misc components that it lacks."""\n'
    checksums = {name: sha256(content).hexdigest() for name, content in files.items()}
    for name in files:
        if os.path.lexists(ext / name) and not (
            _is_unchanged(ext, name, installed) or _is_unchanged(ext, name, checksums)
        ):
            raise SetupError(
                f"{ext / name} is a file of yours, or one that you edited. "
                "Move it away and install again. Nothing was changed."
            )

    files[_MANIFEST] = json.dumps(checksums, indent=1).encode()
    _write_all(ext, files)
    _remove(ext, [name for name in installed.keys() - files if _is_unchanged(ext, name, installed)])


def uninstall(pox: Path) -> list[Path] | None:
    """Remove the installed files from a checkout, but keep any that the user has edited.

    Returns the files that were kept, or None if nothing was installed.
    """
    ext = pox / "ext"
    installed = _read_manifest(ext)
    if not installed:
        return None
    unchanged = {name for name in installed if _is_unchanged(ext, name, installed)}
    edited = [ext / name for name in sorted(installed.keys() - unchanged) if (ext / name).exists()]
    if any(f"misc/{path.name}" not in unchanged for path in ext.glob("misc/[!_]*")):
        unchanged.discard(_MISC_INIT)  # The user's components in ext/misc need this file.
    _remove(ext, [*unchanged, _MANIFEST])
    return edited


def _refuse_name_clashes(pox: Path) -> None:
    """Raise SetupError if a user's module in POX has the name of a module to be installed."""
    for name in COMPONENTS:
        for clash in (
            f"pox/misc/{name}.py",
            f"pox/misc/{name}.pyc",
            f"pox/misc/{name}",
            f"ext/misc/{name}/__init__.py",
        ):
            if (pox / clash).exists():
                raise SetupError(
                    f"POX would load {pox / clash} as misc.{name}, in place of this project's. "
                    "Rename it and install again. Nothing was changed."
                )
    for hidden in ("ext/misc.py", f"ext/{PACKAGE}.py"):
        if (pox / hidden).exists():
            raise SetupError(
                f"The install would hide {pox / hidden} from POX. "
                "Rename it and install again. Nothing was changed."
            )


def _read_manifest(ext: Path) -> dict[str, str]:
    try:
        return dict(json.loads((ext / _MANIFEST).read_bytes()))
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (ValueError, TypeError):
        raise SetupError(f"{ext / _MANIFEST} is damaged. Delete it and install again.") from None


def _is_unchanged(ext: Path, name: str, checksums: Mapping[str, str]) -> bool:
    path = ext / name
    if path.is_symlink() or not path.is_file():
        return False
    return sha256(path.read_bytes()).hexdigest() == checksums.get(name)


def _write_all(ext: Path, files: Mapping[str, bytes]) -> None:
    """Write all the files or none, so that a full disk leaves no half install."""
    drafts = {name: f"{name}.{os.getpid()}.draft" for name in files}
    try:
        for name, draft in drafts.items():
            (ext / draft).parent.mkdir(parents=True, exist_ok=True)
            (ext / draft).write_bytes(files[name])
    except OSError:
        _remove(ext, [draft for draft in drafts.values() if os.path.exists(ext / draft)])
        raise
    for name, draft in drafts.items():
        (ext / draft).replace(ext / name)


def _remove(ext: Path, names: Iterable[str]) -> None:
    """Delete the files, their bytecode, and the folders that this leaves empty."""
    folders = set()
    for path in (ext / name for name in names):
        path.unlink()
        for bytecode in path.parent.glob(f"__pycache__/{path.stem}.*.pyc"):
            with suppress(PermissionError):  # Root's bytecode is harmless without its source.
                bytecode.unlink()
        folders |= {path.parent, path.parent / "__pycache__"}
    for folder in sorted(folders, reverse=True):
        with suppress(OSError):
            folder.rmdir()
