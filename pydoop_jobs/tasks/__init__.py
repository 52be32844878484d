"""Every task. Each imports what it needs when it runs, so that `--help` needs no toolchain."""

from invoke import Collection

from controller import tasks as controller
from hdfs_tools import tasks as hdfs_tools
from pydoop_jobs.tasks import developing, handouts, installing, reading, running, teaching

namespace = Collection()
for module in (running, handouts, reading, teaching, installing, developing):
    for task in Collection.from_module(module).tasks.values():
        namespace.add_task(task)
for other in (hdfs_tools.namespace, controller.namespace):
    for task in other.tasks.values():
        namespace.add_task(task)
    for name, collection in other.collections.items():
        namespace.add_collection(collection, name)
