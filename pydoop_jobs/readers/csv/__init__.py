"""All of CSV: a file's layout, its rows, the types of its cells, and its cuts."""
