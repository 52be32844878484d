"""Provides the readers, which turn the bytes of an input file into a mapper's records."""

from pydoop_jobs.readers.books import Books
from pydoop_jobs.readers.csv.reader import Csv
from pydoop_jobs.readers.json_lines import JsonLines
from pydoop_jobs.readers.lines import Lines
from pydoop_jobs.readers.parquet import Parquet
from pydoop_jobs.readers.whole_files import WholeFiles

__all__ = ["Books", "Csv", "JsonLines", "Lines", "Parquet", "WholeFiles"]
