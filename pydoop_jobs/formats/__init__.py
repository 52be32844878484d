"""The bytes of keys, pairs, order files and saved results."""
