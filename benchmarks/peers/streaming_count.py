"""The textbook's Streaming word count. Its argument is `map` or `reduce`."""

import itertools
import sys

if sys.argv[1] == "map":
    for line in sys.stdin:
        for token in line.partition("\t")[2].split():
            print(f"{token}\t1")
else:
    pairs = (line.rstrip("\n").split("\t") for line in sys.stdin)
    for token, group in itertools.groupby(pairs, lambda pair: pair[0]):
        print(f"{token}\t{sum(int(count) for _, count in group)}")
