"""Recoveries and rollouts under fire: `MOORAGE_HOME=EMPTY_FOLDER python -m tests.chaos.repairs --seed 1`.

Somebody on call starts rollouts, protected drains and recoveries on a simulated cluster and cloud. Meanwhile worker
processes are killed, messages, requests and replies are lost, leaders fail over, and hosts die and come back.
Time is simulated and jobs run in a seeded order, so a slow machine changes nothing. The verdict rests on the
simulator's own record.
"""

import os

import django


def set_up_console():
    """The product's own settings, with the waits that count in simulated time cut short."""
    os.environ |= {"DJANGO_SETTINGS_MODULE": "console.settings", "MOORAGE_APP_GRACE": "4"}
    os.environ.setdefault("MOORAGE_LOG_LEVEL", "WARNING")
    django.setup()
    from console.operations.timing import TIMING

    vars(TIMING).update(lease=8, lost_request=10, patience=30, deadline=60, requeue=3, shortest_poll=2, longest_poll=5)
