"""From the bytes of an input file to what a mapper sees."""
