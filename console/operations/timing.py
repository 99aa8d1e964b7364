"""How long operations wait, in seconds."""

from dataclasses import dataclass

from django.conf import settings


@dataclass
class Timing:
    deadline: float
    """For the remote system to finish a change, before a person is called."""
    calls: float = 45
    """For all the calls of one turn together."""
    lease: float = 60
    """Longer than `calls`, so that only a dead driver loses it."""
    lost_request: float = 90
    """With no trace of a request by now, it never arrived. Longer than the lease, and than Nova's own 60 s wait."""
    patience: float = 60
    """For an unreachable system or a busy volume, while nothing has been changed."""
    requeue: float = 10
    """A message that no worker has taken by now is presumed lost."""
    shortest_poll: float = 0.5
    longest_poll: float = 15
    recent: float = 5
    """How old the mirror may be, beyond what its syncs take, when tasks are ended on its word."""

    def poll(self, age: float) -> float:
        """Seconds to wait before checking again on a change that is `age` seconds old.

        The wait is short at first, when most changes finish.
        """
        return min(max(age / 5, self.shortest_poll), self.longest_poll)


TIMING = Timing(deadline=settings.OPERATION_TIMEOUT)
