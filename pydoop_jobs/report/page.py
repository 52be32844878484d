def for_notebook(a: object, b: object) -> str:
    return ""
