import signal
from typing import Any

from console.management.base import MoorageCommand
from console.refresh.streaming import Streams


class Command(MoorageCommand):
    help = "Follow the clusters' event streams, until stopped. `moorage up` runs this."

    def handle(self, **_: Any) -> None:
        received: list[int] = []
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda number, _: received.append(number))
        Streams().run(stopping=lambda: bool(received))
