"""What share of a word's neighbours on a line each other word is. Its total arrives first.

Mapper   IN  NAME:line, text       OUT (word, other), 1  and  (word, ""), 1
Reducer  IN  (word, other), 1s     OUT (word, other), count / the word's total

The empty text sorts before every word, and the partitioner keeps a word's keys together.

    --input examples/data/notes
"""

import itertools

from pydoop.mapreduce.api import Mapper, Partitioner, Reducer

from pydoop_jobs import Job, Step
from pydoop_jobs.jobs.wordcount import Sum
from pydoop_jobs.words import words

TOTAL = ""


class EmitPairsAndTotals(Mapper):
    def map(self, context):
        for word, other in itertools.permutations(set(words(context.value)), 2):
            context.emit((word, other), 1)
            context.emit((word, TOTAL), 1)


class ByFirstWord(Partitioner):
    def partition(self, key, reducers):
        return hash(key[0]) % reducers


class Divide(Reducer):
    def reduce(self, context):
        if context.key[1] == TOTAL:
            self.total = sum(context.values)
        else:
            context.emit(context.key, sum(context.values) / self.total)


job = Job(
    Step(EmitPairsAndTotals, combiner=Sum, partitioner=ByFirstWord, reducer=Divide, reducers="auto")
)
