"""The task collection, for a plain `invoke` inside the environment."""

from pydoop_jobs.cli import namespace_for_invoke

namespace = namespace_for_invoke()
