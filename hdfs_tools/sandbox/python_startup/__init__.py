"""A folder for `PYTHONPATH`, through which `pydoop-python` runs our `sitecustomize`."""
