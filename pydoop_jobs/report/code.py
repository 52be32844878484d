"""Chooses the code that a report shows. A job's folder may hold the user's unrelated files."""

from collections.abc import Iterable, Mapping

from pydoop_jobs.loading.modules import names_imported_by

SCRIPT_STYLES = ("streaming", "wmr", "cs110")


def with_imports(main_files: Iterable[str], texts: Mapping[str, str]) -> dict[str, str]:
    """Return the text of each main file, and of each file in `texts` that those import."""
    names = [name for name in dict.fromkeys(main_files) if name in texts]
    for name in names:
        imported = {f"{module}.py" for module in names_imported_by(texts[name].encode())}
        names += sorted(imported.intersection(texts).difference(names))
    return {name: texts[name] for name in names}


def of_older_result(job: str, folder: Mapping[str, str]) -> dict[str, str]:
    """Return a job's code, from a result that kept all of its folder with the main file first."""
    first = next(iter(folder), "")
    name = job.partition(" (")[0]
    is_main = first == f"{name}.py" or name in SCRIPT_STYLES or first == "mapper.py"
    return with_imports([first] if is_main else [], folder)
