"""Volume operations under fire: `MOORAGE_HOME=EMPTY_FOLDER python -m tests.chaos --operations 300 --seed 1`.

Real Celery workers on the embedded broker carry out random operations on a simulated cloud of each dialect. Workers
are killed, messages are dropped and repeated, requests and replies are lost, and changes fail. The seed fixes the
choices; the order of events is the machine's. The verdict rests on the clouds' own logs.
"""

import os

import django


def set_up_console():
    """The product's own settings, with its waits cut from minutes to seconds, in the same order of length."""
    os.environ["DJANGO_SETTINGS_MODULE"] = "console.settings"
    django.setup()
    from console.operations.timing import TIMING

    vars(TIMING).update(
        calls=4, lease=4.5, lost_request=5, patience=60, deadline=60, requeue=1, shortest_poll=0.1, longest_poll=1
    )
