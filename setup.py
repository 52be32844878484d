"""Puts `data` inside the package, which setup.cfg cannot say. A link would break on Windows."""

from setuptools import find_namespace_packages, setup

SOURCES = ["controller*", "hdfs_tools*", "pydoop-stubs*", "pydoop_jobs*"]

setup(
    packages=[
        *find_namespace_packages(include=SOURCES, exclude=["*.__pycache__"]),
        *(f"pydoop_jobs.{name}" for name in find_namespace_packages(include=["data*"])),
    ],
    package_dir={"pydoop_jobs.data": "data"},
)
