"""What was really so in a simulated world, and when."""

import bisect
import time
from collections import defaultdict


class History:
    """Each fact is about one host, app or volume, by name."""

    def __init__(self):
        self.history, self.drops = defaultdict(list), []

    def note(self, facts):
        now = time.time()
        for key, value in facts.items():
            if not (changes := self.history[key]) or changes[-1][1] != value:
                changes.append((now, value))

    def now(self, fact, name):
        return self.history[fact, name][-1][1]

    def during(self, fact, name, since, until):
        """Each value that a fact had between two times, in order."""
        changes = self.history[fact, name]
        first, last = (bisect.bisect_right(changes, moment, key=lambda each: each[0]) for moment in (since, until))
        return [value for _, value in changes[max(first - 1, 0) : last]]
