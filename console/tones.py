"""The one table from a state's word to its tone. static/moorage/tones.css gives each tone a colour and a mark.

A state that needs another colour needs another word, so that no word is green on one page and amber on the next.
"""

_WORDS = {
    # As it should be.
    "good": """
        active, alive, fresh, healthy, in-use, in step, live, ok, online, ready, running, serving, listed, member,
        routed, bound, attached, done, moved, released, replaced already, sent, succeeded, add, link,
        all clear, all healthy, can be lost, enough, fits, keeps its minimum
    """,
    # On its way, and needs nobody.
    "busy": """
        queued, in progress, under way, working, changing, deploying, staging, starting, killing, not yet healthy,
        attaching, detaching, creating, deleting, extending, build, reboot, hard reboot, busy, gets the request,
        pending, containercreating, podinitializing, terminating
    """,
    # Worth a look: in doubt, or serving less than it might.
    "warn": """
        medium, warning, unknown, stale, paused, cancelling, blocked, skipped, failing over, needs confirming,
        awaited, disconnected, deactivated, draining, drained, in maintenance, shutoff, suspended, stranded,
        degraded, short, not up yet, at risk, none to spare, out of contact, on a lost host, running when last seen,
        doubtful, partly doubtful, unrouted, left out, published, ignored, clash, disputed, shared,
        gets the request instead, not yet a member, not yet removed, ambiguous, in doubt, match in doubt,
        not known yet, not fully checked, only after downtime, certificates not checked, no longer an admin,
        no room, nearly full, merge, unlink, readdress, exclude, retire, cordoned, schedulinggated
    """,
    # Broken, or about to be.
    "bad": """
        high, failed, failing, error, error deleting, error extending, needs attention, stuck, left behind,
        down, unwell, unhealthy, not ready, unreachable, lost, dropped, away, nowhere, blocks, not fetching,
        below its minimum, goes down, cannot come back, local data, needed,
        full, too much, too little, does not fit, nothing fits, cannot be lost
    """,
    # At rest, over, or not begun. So is any word that a remote system makes up.
    "idle": """
        low, open, acknowledged, snoozed, closed, waiting, scheduled, cancelled, left, not waited for,
        available, reserved, idle, stopped, job, finished, killed, completed, inactive, last seen ok,
        gone, deleted, destroyed, retired, excluded, disabled, ended, expired, revoked,
        no, not found, not ours, not routed, polling only
    """,
}
TONES = {tone: " ".join(word.strip().replace(" ", "_") for word in words.split(",")) for tone, words in _WORDS.items()}
TONE_OF = {word: tone for tone, words in TONES.items() for word in words.split()}


class PodStatus(str):
    """A pod's status as kubectl spells it, such as CrashLoopBackOff. People know it, and search for it, by that."""


def word_of(state: object) -> str:
    """A state as people read it: TASK_GONE_BY_OPERATOR is "gone by operator"."""
    if isinstance(state, PodStatus):
        return state
    return str(state).removeprefix("TASK_").lower().replace("_", " ")


def tone_of(state: object) -> str:
    if isinstance(state, PodStatus):
        # Init:1/2 counts init containers. Any other word that is not in the table is some container's trouble.
        word = state.removeprefix("Init:").lower()
        return "busy" if word[:1].isdigit() else TONE_OF.get(word, "bad")
    return TONE_OF.get(word_of(state).replace(" ", "_"), "idle")


def work_word(state: str) -> str:
    """The word for an operation's, a rollout's or a sync's state. A task that runs is well; work is only not done."""
    return "in progress" if state == "running" else state
