"""Where a task's time goes."""

import marshal
import posixpath
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def for_pydoop(conf: Any) -> Iterator[None]:
    """Leaves a `pstats` file in the folder that `pydoop submit --pstats-dir` names."""
    if not (folder := conf.get("pydoop.jobs.pstats.dir")):
        yield
        return
    import cProfile

    import pydoop.hdfs as hdfs

    with cProfile.Profile() as profile:
        yield
    profile.create_stats()
    kind = "m" if conf.get_bool("mapreduce.task.ismap") else "r"
    fields = kind, conf.get_int("mapreduce.task.partition"), conf["mapreduce.task.attempt.id"]
    name = conf.get("pydoop.jobs.pstats.fmt", "%s_%05d_%s") % fields
    hdfs.dump(marshal.dumps(profile.stats), posixpath.join(folder, name), mode="wb")
