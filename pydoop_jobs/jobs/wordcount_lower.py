"""How often each of the index's words occurs.

Mapper   IN  ID:line, text   OUT word, its count in many lines
Reducer  IN  word, counts    OUT word<TAB>count
"""

from pydoop_jobs import Job, Step, gathering
from pydoop_jobs.jobs.wordcount import CountTokens, Sum


class CountWords(CountTokens):
    gather = staticmethod(gathering.word_counts)


counting = Step(CountWords, combiner=Sum, reducer=Sum)
job = Job(counting)
