"""`moorage up`, as a user runs it."""

import signal
import socket
import stat

import psutil
import pytest
import requests
from django.core.management import call_command

from console.errors import Refused, SettingError
from console.processes import demo
from tests.product import Product, signed_in_session
from tests.waiting import until

PARTS = ("gunicorn", "--queues=sync", "--queues=operations", "beat", "stream")


def survivors(processes):
    _, alive = psutil.wait_procs(processes, timeout=30)
    return [process.cmdline() for process in alive if process.status() != psutil.STATUS_ZOMBIE]


@pytest.mark.real
@pytest.mark.empty_home
def test_the_first_run_makes_private_keys_and_an_admin_then_stops_cleanly(product):
    product.up()
    signed_in_session(product.url, product.password)
    for name in ("secret.key", "encryption.key", "moorage.sqlite3"):
        assert stat.S_IMODE((product.home / name).stat().st_mode) == 0o600
    assert not any(product.password.encode() in path.read_bytes() for path in product.home.iterdir() if path.is_file())
    assert "URLconf" not in requests.get(f"{product.url}/no-such-page/", timeout=60).text

    second = product.run("up", "--bind", "127.0.0.1:0")
    assert (second.returncode, second.stderr) == (1, f"moorage: Moorage is already running from {product.home}.\n")

    supervisor, children = product.process, product.children()
    product.down()
    assert supervisor.returncode == 0
    assert survivors(children) == []
    assert "Traceback" not in product.log


@pytest.mark.real
@pytest.mark.long
def test_every_part_is_restarted_when_it_is_killed(product):
    product.up()
    old = product.children()
    killed = {part: product.child(part) for part in PARTS}
    for process in killed.values():
        process.kill()
    for part, process in killed.items():
        until(lambda: product.child(part) not in (None, process), what=part)  # noqa: B023
    signed_in_session(product.url, product.password)
    assert survivors(old) == []


@pytest.mark.real
@pytest.mark.parametrize("ending", [signal.SIGINT, pytest.param(signal.SIGKILL, marks=pytest.mark.long)])
def test_nothing_is_left_behind_and_the_password_is_not_shown_again(product, ending):
    product.up()
    until(lambda: product.child("--queues=sync").children(), 90, "the pool's processes")
    children = product.children()
    product.process.send_signal(ending)
    product.process.wait(60)
    assert survivors(children) == []

    product.up(bind=product.url.removeprefix("http://"))
    assert "Password:" not in product.log
    signed_in_session(product.url, product.password)


@pytest.mark.slow
def test_a_port_in_use_gets_one_clear_line(product):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        bind = f"127.0.0.1:{taken.getsockname()[1]}"
        done = product.run("up", "--bind", bind)
    assert done.returncode == 1
    assert (
        done.stderr
        == f"moorage: Cannot listen on {bind}: address already in use. Choose another address with --bind.\n"
    )


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("MOORAGE_SYNC_WORKERS", "many"),
        ("MOORAGE_DEBUG", "maybe"),
        ("MOORAGE_DATABASE_URL", "mysql://user:hunter2@127.0.0.1/x"),
        ("MOORAGE_BROKER_URL", "hunter2"),
        ("MOORAGE_SECRET_KEY_FILE", "/no/such/file"),
        ("MOORAGE_HOME", "/dev/null/home"),
    ],
)
def test_a_bad_setting_gets_one_line_that_names_it(tmp_path, name, value):
    done = Product(tmp_path / "home", **{name: value}).run("up", "--bind", "127.0.0.1:0")
    assert done.returncode == 1
    [line] = done.stderr.splitlines()
    assert name in line
    assert "hunter2" not in line


def test_the_demo_never_wipes_a_real_home_even_when_started_through_django_admin(settings, tmp_path):
    settings.HOME = tmp_path
    (database := tmp_path / "moorage.sqlite3").touch()
    with pytest.raises(Refused, match="moorage up --demo"):
        call_command("up", "--demo", "--bind", "127.0.0.1:0")
    assert database.exists()


@pytest.mark.parametrize("options", ["--nodes 3", "--speed 2", "--help", "--mesos-port 1", "'"])
def test_bad_options_for_the_demo_stop_it_at_once(monkeypatch, options):
    monkeypatch.setenv("MOORAGE_DEMO_OPTIONS", options)
    with pytest.raises(SettingError, match="MOORAGE_DEMO_OPTIONS"):
        demo.simulator()
