"""Writes the zip from which Gradescope builds an autograder. It has answers, and no solution."""

import importlib.metadata
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import IO

from pydoop_jobs.grading.cases import (
    RULES_FILE,
    Case,
    Rules,
    as_toml,
    require_distinct_answer_files,
)
from pydoop_jobs.grading.confinement import OURS
from pydoop_jobs.grading.trials import MRJOB

TEMPLATES = Path(__file__).with_name("templates")
PACKAGES = ("pydoop_jobs", "hdfs_tools", "controller", "pydoop.py")
MEMORY = "512MiB"  # Its container has 768 MB unless the teacher asks for more.


def write(file: IO[bytes], answers: dict[Case, str], rules: Rules) -> None:
    """Write Gradescope's autograder as a zip.

    It includes this project, which it could not fetch.
    """
    require_distinct_answer_files(list(answers))
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for name in ("setup.sh", "run_autograder"):
            script = zipfile.ZipInfo(name)
            script.external_attr = 0o100755 << 16
            archive.writestr(script, (TEMPLATES / f"{name}.template").read_bytes())
        needs = importlib.metadata.requires("pydoop-jobs") or []
        lines = [*(need for need in needs if "extra" not in need), *MRJOB]
        archive.writestr("requirements.txt", "".join(f"{line}\n" for line in lines))
        for name in PACKAGES:
            _add(archive, OURS / name, "project")
        for name in rules.files:
            _add(archive, Path(name), "files")
        rules = replace(
            rules,
            files=[f"../files/{Path(name).name}" for name in rules.files],
            memory=rules.changed().get("memory", MEMORY),
        )
        for folder, is_public in (("public", True), ("hidden", False)):
            cases = [case for case in answers if case.is_public is is_public]
            for case in cases:
                _add(archive, case.path, folder)
                archive.writestr(f"{folder}/{case.answer_file.name}", answers[case])
            if points := {case.path.name: case.points for case in cases}:
                archive.writestr(f"{folder}/{RULES_FILE}", as_toml(rules, points))


def _add(archive: zipfile.ZipFile, path: Path, folder: str) -> None:
    for each in [path, *sorted(path.rglob("*"))]:
        if "__pycache__" not in each.parts:
            archive.write(each, f"{folder}/{each.relative_to(path.parent)}")
