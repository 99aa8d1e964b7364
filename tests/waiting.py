import contextlib
import socket
import time

from django.db import connection


def until(check, seconds=30, what=None, interval=0.05):
    """Poll until `check` returns something true, and return that."""
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, f"gave up after {seconds} s waiting for {what or check}"
        time.sleep(interval)
    return result


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextlib.contextmanager
def dropping_packets(host="127.0.0.1", port=0):
    """Gives a port where a connection is never answered: Linux drops what a full backlog has no room for."""
    with socket.create_server((host, port), backlog=0) as hole, socket.create_connection(hole.getsockname()):
        yield hole.getsockname()[1]


def in_thread(function, *arguments):
    """For a pool's thread, which must close the database connection that it opens."""
    try:
        return function(*arguments)
    finally:
        connection.close()
