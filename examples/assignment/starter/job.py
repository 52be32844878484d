"""The mean length of the words that start with each letter.

Mapper    IN  NAME:line, text    OUT letter, what you choose
Reducer   IN  letter, those      OUT letter<TAB>mean
"""

from pydoop.mapreduce.api import Mapper, Reducer

from pydoop_jobs import Job, Step


class Measure(Mapper):
    def map(self, context):
        for word in context.value.lower().split():
            context.emit(word[0], len(word))


class Mean(Reducer):
    def reduce(self, context):
        raise NotImplementedError("emit the mean of context.values")


job = Job(Step(Measure, reducer=Mean))
