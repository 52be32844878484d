"""The same jobs as their users would write them for Java, PySpark and plain Pydoop."""
