"""Makes `import pydoop` work, building it on first use."""

from importlib.machinery import ModuleSpec, PathFinder


class PydoopFinder:
    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name != "pydoop":
            return None
        from hdfs_tools.toolchain import pydoop

        return PathFinder.find_spec(name, [str(pydoop.site())])
