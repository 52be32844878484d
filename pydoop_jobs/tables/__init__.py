"""Tables: Python values to Arrow's types and back, Hive's folders, and the one table writer."""
