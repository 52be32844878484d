"""Pydoop jobs that run on Hadoop with one command."""

import sys

from pydoop_jobs.job import Job, Scripts, Setting, Step
from pydoop_jobs.programs.finder import PydoopFinder

sys.meta_path.insert(0, PydoopFinder())

__all__ = ["Job", "Scripts", "Setting", "Step"]
