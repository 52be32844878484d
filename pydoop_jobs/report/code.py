"""Chooses the code that a report shows. A job's folder may hold the user's unrelated files."""

from collections.abc import Iterable, Mapping

from pydoop_jobs.loading.modules import names_imported_by

SCRIPT_JOB_NAMES = ("streaming", "wmr", "cs110")


def with_imports(main_files: Iterable[str], texts: Mapping[str, str]) -> dict[str, str]:
    """Return, by name, the source of a job's main files and of the files that they import."""
    names = [name for name in dict.fromkeys(main_files) if name in texts]
    for name in names:
        imported = {f"{module}.py" for module in names_imported_by(texts[name].encode())}
        names += sorted(imported.intersection(texts).difference(names))
    return {name: texts[name] for name in names}


def of_older_result(job: str, folder: Mapping[str, str]) -> dict[str, str]:
    """Pick the job's source files from an old result, which stored the job's whole folder."""
    first = next(iter(folder), "")
    name = job.partition(" (")[0]
    is_main = first == f"{name}.py" or name in SCRIPT_JOB_NAMES or first == "mapper.py"
    return with_imports([first] if is_main else [], folder)
