"""Keeps many operations going until enough have ended, and resolves those that call for a person."""

import contextlib
import sys
import time
from collections import Counter

from console.backups import database
from console.errors import Refused
from console.models.operations import Operation
from console.operations import lifecycle
from console.refresh.runner import sync_now
from console.rights import Actor
from console.sources.clouds.setup import add_cloud, values_of
from providers.formats.cloud_files import read_cloud_text
from tests.chaos.repairs import story
from tests.chaos.siege.history import History
from tests.chaos.weather import Weather
from tests.chaos.workers import shared_clock

ANN = Actor("ann", "page")
LONGEST_CALM = 400
STALLED_AFTER = 300
SECONDS_TO_GIVE_UP = 10


class Siege(Weather):
    """A subclass has `set_up(stack, seed)`, `tick()`, `ask(unfinished)` and `violations(operations)`."""

    @classmethod
    def run(cls, seed, count):
        """Returns the report, and the story of the run."""
        database.prepare()
        began = time.monotonic()
        with contextlib.ExitStack() as stack:
            siege = stack.enter_context(contextlib.closing(cls(stack.enter_context(shared_clock()), seed)))
            siege.set_up(stack, seed)
            siege.rage(count)
            operations = list(Operation.objects.select_related("node", "app", "volume", "source").order_by("pk"))
            outcomes = Counter(f"{each.kind} {'resolved' if each.resolved_by else each.state}" for each in operations)
            return {
                "operations": len(operations),
                "seconds": round(time.monotonic() - began),
                "simulated seconds": siege.second,
                "outcomes": dict(sorted(outcomes.items())),
                "damage": dict(sorted(siege.damage.items())),
                "violations": list(siege.violations(operations)),
            }, story.tell(siege.record, operations, siege.diary)

    def __init__(self, pass_seconds, seed):
        super().__init__(pass_seconds, seed)
        self.record, self._stuck_for = History(), Counter()

    def rage(self, count):
        self.raging, asked, asked_at = True, 0, 0
        while asked < count and self.second - asked_at < STALLED_AFTER:
            self.ask(self._attend())
            self.pass_second()
            if (now := Operation.objects.count()) > asked:
                if now // 100 > asked // 100:
                    print(f"{now} of {count} operations asked for", file=sys.stderr)
                asked, asked_at = now, self.second
        self.raging, end = False, self.second + LONGEST_CALM
        while self._attend() and self.second < end:
            self.pass_second()

    def mirror_cloud(self, simulated, interval):
        cloud = add_cloud(
            values_of(read_cloud_text(simulated.clouds_yaml())) | {"name": "c", "interval": interval}, ANN
        )
        assert not sync_now(cloud).error
        cloud.refresh_from_db()
        return cloud

    def attempt(self, use_case, *arguments, **options):
        """Returns None if it is refused."""
        try:
            return use_case(ANN, *arguments, **options)
        except Refused as refusal:
            self.diary.append((time.time(), f"REFUSED {use_case.__name__} {' '.join(map(str, arguments))}: {refusal}"))
            self.damage["requests refused"] += 1
            return None

    def by_chance(self, chance):
        return self.random.random() < chance

    def give_up(self, operation):
        self.attempt(lifecycle.resolve, operation, "I gave up on it.")

    def _attend(self):
        unfinished = list(lifecycle.unfinished().order_by("pk"))
        for operation in unfinished:
            self._stuck_for[operation.pk] += operation.state == "needs_attention"
            if self._stuck_for[operation.pk] > SECONDS_TO_GIVE_UP:
                del self._stuck_for[operation.pk]
                self.give_up(operation)
        return unfinished
