"""Defines the commands, which Invoke calls tasks. Elsewhere in the code a task is Hadoop's.

Each command imports what it needs when it runs, so that `--help` needs no toolchain.
"""

from invoke import Collection

from controller import tasks as controller
from hdfs_tools import tasks as hdfs_tools
from pydoop_jobs.commands import compatibility, developing, installing, reading, running, teaching

# As `--list` shows them.
GROUPS = {
    "Write and run a job": ["new", "trace", "submit", "test", "logs", "jobs", "web"],
    "Read and tidy results": ["results", "show", "lookup", "report", "diff", "remove", "clean"],
    "Get input": ["download", "upload", "generate"],
    "Follow a course's handout": ["env", "streaming", "pydoop"],
    "Teach and measure": ["grade", "benchmark"],
    "OpenFlow": ["lab", "firewall.check", "firewall.explain", "pox.install", "pox.uninstall"],
    "Set up": ["setup", "doctor", "sandbox.start", "sandbox.status", "sandbox.stop"],
}

namespace = Collection()
for module in (running, compatibility, reading, teaching, installing, developing):
    for task in Collection.from_module(module).tasks.values():
        namespace.add_task(task)
for other in (hdfs_tools.namespace, controller.namespace):
    for task in other.tasks.values():
        namespace.add_task(task)
    for name, collection in other.collections.items():
        namespace.add_collection(collection, name)
