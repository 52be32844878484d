"""The mean length of the words that start with each letter.

Mapper    IN  NAME:line, text    OUT letter, (letters, words)
Reducer   IN  letter, those      OUT letter<TAB>mean
"""

from pydoop.mapreduce.api import Mapper, Reducer

from pydoop_jobs import Job, Step


class Measure(Mapper):
    def map(self, context):
        for word in context.value.lower().split():
            context.emit(word[0], (len(word), 1))


def added(pairs):
    return tuple(map(sum, zip(*pairs, strict=True)))


class Add(Reducer):
    def reduce(self, context):
        context.emit(context.key, added(context.values))


class Mean(Reducer):
    def reduce(self, context):
        letters, words = added(context.values)
        context.emit(context.key, letters / words)


job = Job(Step(Measure, combiner=Add, reducer=Mean))
