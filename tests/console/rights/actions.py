"""A valid request for every action of the pages, the API and Django admin, and who may make it.

`{live}` is the id of the row of that name in `world.py`. Where an action's needs depend on what it is asked,
it is here once for each case. `make test` tries the first, and the slow tests the others.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

from django.utils import timezone

from console.management.remote.protocol import PROTOCOL
from console.models.history import Note
from console.models.restores import RestoreHold
from console.models.tokens import Token
from tests.console.rights.world import PASSWORD

# Operators of these clusters and clouds. The rows that are acted on belong to prod, to os, or to both.
GRANTED = {
    "cluster": ("prod",),
    "cloud": ("os",),
    "both": ("prod", "os"),
    "all but the cluster": ("os", "staging", "lab"),
    "all but the cloud": ("prod", "staging", "lab"),
    "elsewhere": ("staging", "lab"),
}
# Who may, beside an admin, and who may not. `operator` is one everywhere.
ANYONE = ("viewer", "both", "elsewhere"), ()
CLUSTER = ("cluster",), ("all but the cluster", "viewer")
CLOUD = ("cloud",), ("all but the cloud", "viewer")
BOTH = ("both",), ("all but the cluster", "all but the cloud", "viewer")
EVERYWHERE = ("operator",), ("both", "elsewhere", "viewer")
ADMIN = (), ("both", "elsewhere", "viewer")

# These take no user's right.
NOT_ACTIONS = {
    "POST /login/",
    "PUT /login/",
    "POST /api/v1/operations/<int:pk>/callback/",
}


@dataclass
class Action:
    method: str
    url: str
    who: tuple
    data: dict = field(default_factory=dict)
    audited: bool = True
    """False for what only reads, or changes nothing but the user's own session and preferences."""
    has_form: bool = False
    """A GET of its address shows a form."""
    is_prefilled: bool = False
    """That form is opened first, and sent with `data` typed in."""
    given: Callable | None = None
    """Called with the world and the client before each try."""

    def __str__(self):
        return f"{self.method} {self.url} {self.data or ''}".strip()


def api(path, who, method="POST", /, audited=True, given=None, **body):
    return Action(method, f"/api/{path}" if "/v1/" in path else f"/api/v1/{path}", who, body, audited, given=given)


def ask(path, who, /, **body):
    """An API call that is sent as a POST, but changes nothing."""
    return api(path, who, audited=False, **body)


def read(url, who):
    return Action("GET", url, who, audited=False)


def button(url, who, /, audited=True, given=None, **data):
    return Action("POST", url, who, data, audited, given=given)


def form(url, who, /, audited=True, given=None, **typed):
    return Action("POST", url, who, typed, audited, has_form=True, given=given)


def filled(url, who, /, **typed):
    return Action("POST", url, who, typed, has_form=True, is_prefilled=True)


def in_admin(model, action, row, /, audited=True, **data):
    """An action of a list in Django admin. One that is not `audited` leads to the console's form, or only tests."""
    chosen = {"action": action, "_selected_action": f"{{{row}}}"}
    return Action("POST", f"/admin/console/{model}/", ADMIN, chosen | data, audited)


def own_note(world, client):
    Note.objects.update(author=client.user.username, at=timezone.now())


def own_token(world, client):
    Token.objects.filter(pk=world.names["token"]).update(user=client.user)


def restored(world, client):
    RestoreHold.objects.create(backup_made_at=timezone.now())


WHY = {"reason": "Fan."}
ANYWAY = {"protect_apps": False}
NEW_PASSWORD = {"password": "another-long-walk-home", "again": "another-long-walk-home"}
NEW_CLOUD = {"name": "new", "auth_url": "{auth_url}", "username": "ann", "password": "pw", "project_name": "shop"}
RACKS, RACK_TYPE = "ops.example.com/v1/racks/", "rack.ops.example.com"


def _nodes():
    for verb, node, who in (
        ("deactivate", "next", CLUSTER),
        ("drain", "next", CLUSTER),
        ("reactivate", "drained", CLUSTER),
        ("mark_gone", "dead", CLUSTER),
        ("evacuate", "next", BOTH),
    ):
        yield api(f"nodes/{{{node}}}/{verb.replace('_', '-')}/", who, **WHY)
    for verb, who in (("evacuate", BOTH), ("drain", CLUSTER)):
        yield form(f"/maintenance/?action={verb}&node={{next}}", who, confirmed="{next}", **WHY)
    yield api("nodes/-/maintenance/", CLUSTER, action="drain", nodes=["{next}", "{live}"], **WHY)
    yield ask("nodes/-/maintenance-preview/", BOTH, action="evacuate", nodes=["{next}"])
    yield api("nodes/{dead}/recover/", BOTH)
    yield ask("nodes/{dead}/recover/", BOTH, preview=True)
    yield read("/api/v1/nodes/{dead}/recovery-preview/", BOTH)
    yield form("/nodes/{dead}/recover/", BOTH)
    yield api("nodes/{drained}/hold/", CLUSTER, duration="1d", **WHY)
    yield form("/nodes/{drained}/hold/", CLUSTER, duration="1d", **WHY)
    yield api("clusters/prod/register/", CLUSTER, name="new")
    yield api("clusters/prod/heartbeat/", CLUSTER, name="registered", audited=False)
    yield api("clusters/prod/sync-nodes/", CLUSTER)
    yield button("/clusters/prod/nodes/sync/", CLUSTER)
    yield ask("clusters/prod/preview-nodes/", CLUSTER)
    yield button("/clusters/prod/nodes/preview/", CLUSTER, audited=False)
    yield api("nodes/{next}/pin/", ADMIN, server="next")
    yield form("/nodes/{next}/pin/", ADMIN, server="next")
    yield api("nodes/{pinned}/unpin/", ADMIN)
    yield button("/nodes/{pinned}/unpin/", ADMIN)
    yield api("nodes/{retirable}/retire/", ADMIN)
    yield form("/nodes/-/retire/?node={retirable}", ADMIN)
    yield api("clusters/staging/confirm-retirements/", ADMIN, count=0)
    yield button("/clusters/staging/nodes/confirm/", ADMIN, count=0)
    yield api("clusters/staging/change-node-settings/", ADMIN, name_pattern="web.*")
    yield filled("/clusters/staging/nodes/settings/", ADMIN, name_pattern="web.*", save="1")


def _rollouts():
    for verb, who in (("reboot", BOTH), ("drain", CLUSTER), ("hook", CLUSTER)):
        yield api("rollouts/", who, action=verb, nodes=["live"])
    yield form("/rollouts/-/start/?action=reboot&node={live}", BOTH, confirmed="{live}", at_once=1)
    yield ask("rollouts/", BOTH, action="reboot", nodes=["live"], preview=True)
    yield ask("rollouts/-/preview/", CLUSTER, action="drain", nodes=["live"])
    for step in ("resume", "cancel"):
        yield api(f"rollouts/{{reboot_rollout}}/{step}/", BOTH)
        yield form(f"/rollouts/{{drain_rollout}}/{step}/", CLUSTER)
    yield api("rollouts/{reboot_rollout}/skip/", BOTH, node="next")
    yield button("/rollouts/{drain_rollout}/skip/", CLUSTER, node="next")
    yield api("rollouts/{hook_rollout}/pause/", CLUSTER)
    yield api("rollouts/{reboot_rollout}/pause/", BOTH, audited=False)
    yield button("/rollouts/{hook_rollout}/pause/", CLUSTER)
    yield api("rollouts/{hook_rollout}/done/", CLUSTER, node="hooked")


def _operations():
    for path, who, data in (
        ("{evacuations_move}/cancel/", BOTH, {}),
        ("{drain}/cancel/", CLUSTER, {}),
        ("{attach}/cancel/", CLOUD, {}),
        ("-/cancel-batch/", CLUSTER, {"batch": "{batch}"}),
        ("{recovery}/resolve/", BOTH, {"note": "I took over."}),
        ("{recovery}/attest/", BOTH, {"note": "I pulled its plug."}),
        ("{at_hook}/done/", CLUSTER, {}),
        ("{at_hook}/failed/", CLUSTER, {}),
    ):
        yield api(f"operations/{path}", who, **data)
        yield button(f"/operations/{path}", who, **data)


def _apps():
    for path, data in (
        ("apps/{web}/scale/", {"count": 2}),
        ("apps/{web}/restart/", {}),
        ("apps/{web}/minimum/", {"minimum": 0}),
        ("tasks/{task}/kill/", {}),
    ):
        yield api(path, CLUSTER, **data)
        yield ask(path, CLUSTER, preview=True, **data)
        yield form(f"/{path}", CLUSTER, **data)
    for part in ("sandbox/", "file/", "download/", "log/", "download-log/"):
        yield read(f"/api/v1/tasks/{{task}}/{part}", CLUSTER)
    for part in ("", "file/?path=stderr", "chunk/?path=stderr", "download/?path=stderr"):
        yield read(f"/tasks/{{task}}/sandbox/{part}", CLUSTER)
    for part in ("", "tail/", "download/"):
        yield read(f"/tasks/{{task}}/log/{part}", CLUSTER)


def _servers():
    for path in ("servers/{off_server}/start/", "servers/{next_server}/stop/", "servers/{next_server}/reboot/"):
        yield api(path, BOTH)
        yield ask(path, BOTH, preview=True)
        yield form(f"/{path}", BOTH)
    yield api("servers/{idle_server}/stop/", CLOUD)
    for start in ("/api/v1", ""):
        yield read(start + "/servers/{live_server}/log/", CLUSTER)
        yield read(start + "/servers/{idle_server}/log/", CLOUD)


def _volumes():
    for free, attached, who in (("mounted_free", "mounted", BOTH), ("free", "attached", CLOUD)):
        yield api(f"volumes/{{{free}}}/attach/", who, target="next")
        yield api(f"volumes/{{{attached}}}/detach/", who)
        yield api(f"volumes/{{{attached}}}/move/", who, target="next")
        yield api(f"volumes/{{{free}}}/?confirm={free}", who, "DELETE")
    yield form("/volumes/{attached}/detach/", CLOUD, source="{live_server}")
    yield form("/volumes/{mounted_free}/attach/", BOTH, target="{next_server}")
    yield form("/volumes/{mounted}/move/", BOTH, source="{live_server}", target="{next_server}")
    yield form("/volumes/{mounted_free}/delete/", BOTH, confirm="mounted_free")
    for path, data in (
        ("volumes/{mounted}/extend/", {"size": 100}),
        ("volumes/{mounted}/snapshot/", {"name": "before"}),
        ("volumes/{mounted}/protect/", {}),
        ("volumes/{protected}/unprotect/", {}),
        ("snapshots/{snapshot}/restore/", {"name": "again"}),
    ):
        yield api(path, CLOUD, **data)
        yield form(f"/{path}", CLOUD, **data)
    yield api("snapshots/{snapshot}/?confirm=snapshot", CLOUD, "DELETE")
    yield form("/snapshots/{snapshot}/delete/", CLOUD, confirm="snapshot")
    yield api("volumes/", CLOUD, cloud="os", name="new", size=1)
    yield button("/volumes/-/create/", CLOUD, cloud="os", name="new", size=1)
    yield api("volumes/{free}/give/", BOTH, app="web")
    yield button("/volumes/{free}/give/", BOTH, app="web")
    yield form("/apps/{web}/give-volume/", BOTH, volume="free")
    yield api("volumes/{mounted}/take-back/", BOTH, app="web")
    yield form("/volumes/{mounted}/take-back/", BOTH)


def _findings():
    for verb, data in (("acknowledge", {}), ("snooze", {"hours": 1}), ("reopen", {})):
        yield api(f"findings/{{cloud_finding}}/{verb}/", CLOUD, **data)
        yield button(f"/findings/{{cluster_finding}}/{verb}/", CLUSTER, **data)
    for names, who in (({"node": "live"}, CLUSTER), ({"cloud": "os"}, CLOUD), ({"kind": "app_down"}, EVERYWHERE)):
        yield api("silences/", who, duration="1h", **names, **WHY)
    yield ask("silences/", CLUSTER, duration="1h", preview=True, cluster="prod", **WHY)
    yield api("silences/{cloud_silence}/edit/", CLOUD, duration="2h")
    yield form("/silences/{cloud_silence}/edit/", CLOUD, duration="2h", **WHY)
    yield api("silences/{wide_silence}/end/", EVERYWHERE)
    yield api("silences/{hold}/end/", CLUSTER)
    yield form("/silences/-/add/?app_id={web}", CLUSTER, app="web", duration="1h", **WHY)
    yield button("/silences/{cloud_silence}/end/", CLOUD)


def _notes_and_records():
    for kind, row, who in (
        ("nodes", "live", CLUSTER),
        ("volumes", "mounted", CLOUD),
        ("balancers", "balancer", BOTH),
        ("resources", "record", EVERYWHERE),
        ("channels", "channel", ADMIN),
    ):
        yield api("notes/", who, kind=kind, object_id=f"{{{row}}}", text="Loud.")
    yield button("/notes/on/nodes/{live}/", CLUSTER, text="Loud.")
    yield api("notes/{note}/", CLUSTER, "DELETE", given=own_note)
    yield button("/notes/{note}/remove/", CLUSTER, given=own_note)
    yield api(RACKS, EVERYWHERE, name="r2")
    for method, body in (("PUT", {"spec": {"row": 5}}), ("PATCH", {"spec": {"row": 5}}), ("DELETE", {})):
        yield api(f"{RACKS}r1/", EVERYWHERE, method, **body)
    yield form(f"/resource-types/{RACK_TYPE}/add/", EVERYWHERE, name="r2", spec="{{}}")
    yield filled("/resources/{record}/edit/", EVERYWHERE, spec='{{"row": 5}}')
    yield filled("/resources/{record}/delete/", EVERYWHERE)
    yield api("resource-types/", ADMIN, name="row.ops.example.com")
    yield api(f"resource-types/{RACK_TYPE}/", ADMIN, "PATCH", description="Racks.")
    yield api(f"resource-types/{RACK_TYPE}/?confirm={RACK_TYPE}", ADMIN, "DELETE")
    yield button("/resource-types/-/add/", ADMIN, name="row.ops.example.com")
    yield button(f"/resource-types/{RACK_TYPE}/edit/", ADMIN, description="Racks.")
    yield button(f"/resource-types/{RACK_TYPE}/remove/", ADMIN, confirmation=RACK_TYPE)


def _sources():
    for path, who in (
        ("clusters/prod/sync/", CLUSTER),
        ("clouds/os/sync/", CLOUD),
        ("balancers/{balancer}/sync/", BOTH),
        ("clusters/prod/pause/", ADMIN),
        ("clouds/os/pause/", ADMIN),
        ("clusters/staging/resume/", ADMIN),
        ("clouds/lab/resume/", ADMIN),
        ("clouds/lab/confirm-disappearance/", ADMIN),
        ("clusters/staging/remove-hook/", ADMIN),
    ):
        yield api(path, who)
        yield button(f"/{path}", who)
    for kind, used, unused, new in (
        ("clusters", "prod", "staging", {"name": "new", "endpoint": "{endpoint}"}),
        ("clouds", "os", "lab", NEW_CLOUD),
    ):
        yield api(f"{kind}/", ADMIN, **new)
        yield api(f"{kind}/{unused}/", ADMIN, "PATCH", interval=77)
        yield api(f"{kind}/{unused}/?confirm={unused}", ADMIN, "DELETE")
        yield ask(f"{kind}/{used}/test/", ADMIN)
        yield filled(f"/{kind}/-/add/", ADMIN, **new)
        yield filled(f"/{kind}/{unused}/edit/", ADMIN, interval=77)
        yield button(f"/{kind}/{unused}/remove/", ADMIN, confirm=unused)
        yield filled(f"/admin/console/{kind[:-1]}/add/", ADMIN, **new)
        yield filled(f"/admin/console/{kind[:-1]}/{{{unused}}}/change/", ADMIN, interval=77)
    yield ask("clusters/-/test-settings/", ADMIN, name="new", endpoint="{endpoint}")
    yield ask("clouds/-/test-settings/", ADMIN, name="new", config="{clouds_yaml}")
    yield api("clusters/prod/hook/", ADMIN, url="{webhook}", minutes=5)
    yield button("/clusters/prod/hook/", ADMIN, url="{webhook}", minutes=5, console="http://127.0.0.1")
    yield filled("/clusters/staging/routing/edit/", ADMIN, domain="staging.test")
    yield button("/clusters/prod/routing/token/", ADMIN)
    yield read("/api/v1/clouds/os/balancers/", ADMIN)
    yield api("balancers/", ADMIN, cluster="prod", balancer_id="{unbound}", port=80)
    yield api("balancers/{balancer}/", ADMIN, "PATCH", port=81)
    yield api("balancers/{balancer}/", ADMIN, "DELETE")
    yield filled("/balancers/-/add/", ADMIN, cluster="{prod}", balancer_id="{unbound}", port=80)
    yield filled("/balancers/{balancer}/edit/", ADMIN, port=81)
    yield button("/balancers/{balancer}/unbind/", ADMIN)
    yield button("/status/release/", ADMIN, given=restored)


def _channels():
    yield api("channels/", ADMIN, name="chat", url="{webhook}")
    yield api("channels/pager/", ADMIN, "PATCH", enabled=False)
    yield api("channels/pager/", ADMIN, "DELETE")
    yield api("channels/pager/test/", ADMIN)
    yield filled("/notifications/-/add/", ADMIN, name="chat", url="{webhook}")
    yield filled("/notifications/{channel}/edit/", ADMIN, name="chat")
    yield button("/notifications/{channel}/remove/", ADMIN)
    yield button("/notifications/{channel}/test/", ADMIN)


def _users():
    yield api("users/", ADMIN, name="di", role="viewer")
    for key in ("{user}", "bo"):
        yield api(f"users/{key}/", ADMIN, "PATCH", role="operator")
        yield api(f"users/{key}/", ADMIN, "DELETE")
    yield button("/users/-/add/", ADMIN, name="di", role="viewer")
    yield button("/users/{user}/role/", ADMIN, role="operator")
    yield button("/users/{user}/disable/", ADMIN)
    yield button("/users/{disabled}/enable/", ADMIN)
    yield button("/users/{user}/password/", ADMIN, **NEW_PASSWORD)
    yield button("/users/{user}/remove/", ADMIN)
    yield button("/users/{user}/tokens/add/", ADMIN, name="script", scope="viewer")
    yield api("grants/", ADMIN, user="bo", role="operator", cluster="prod")
    yield api("grants/{grant}/", ADMIN, "DELETE")
    yield button("/grants/-/add/", ADMIN, user="{user}", source="clusters-{prod}")
    yield button("/grants/{grant}/remove/", ADMIN)
    yield api("tokens/", ANYONE, scope="viewer")
    yield api("tokens/", ADMIN, user="bo")
    for scope in ("routes", "register"):
        yield api("tokens/", CLUSTER, scope=scope, cluster="prod")
        yield button("/account/tokens/add/", CLUSTER, name="script", scope=scope, cluster="{prod}")
    yield api("tokens/", EVERYWHERE, scope="routes")
    yield api("tokens/{token}/revoke/", ANYONE, given=own_token)
    yield button("/tokens/{token}/revoke/", ANYONE, given=own_token)
    yield button("/tokens/{token}/revoke/", ADMIN)
    yield button("/account/tokens/add/", ANYONE, name="script", scope="viewer")
    yield button("/account/password/", ANYONE, old=PASSWORD, **NEW_PASSWORD)
    yield button("/account/time-zone/", ANYONE, audited=False, time_zone="Europe/Oslo")
    yield button("/logout/", ANYONE, audited=False)


def _commands():
    """The commands' own tests try each of them. These show that the path passes the token's rights on."""
    for who, *arguments in (
        (CLOUD, "volume", "protect", "free"),
        (CLUSTER, "sync", "prod"),
        (BOTH, "volume", "give", "free", "web"),
    ):
        yield api("commands/", who, protocol=PROTOCOL, arguments=arguments)


def _django_admin():
    for model, row, actions in (
        ("cluster", "prod", ["sync_now"]),
        ("cloud", "os", ["sync_now"]),
        ("balancer", "balancer", ["sync_now"]),
        ("finding", "cluster_finding", ["acknowledge"]),
        ("node", "next", ["pin"]),
        ("node", "pinned", ["unpin"]),
        ("channel", "channel", ["send_test"]),
        ("operation", "drain", ["cancel"]),
        ("silence", "cloud_silence", ["end"]),
        ("token", "token", ["revoke"]),
        ("storedgrant", "grant", ["take_back"]),
        ("volume", "free", ["protect"]),
        ("user", "user", ["disable", "make_operator", "make_admin"]),
        ("user", "disabled", ["enable", "make_viewer"]),
    ):
        yield from (in_admin(model, action, row) for action in actions)
    for model, row, actions in (
        ("cluster", "prod", ["try_connection"]),
        ("cloud", "os", ["test"]),
        ("node", "next", ["deactivate", "drain", "evacuate", "reactivate", "roll_out"]),
        ("node", "dead", ["recover"]),
        ("app", "web", ["scale", "restart"]),
        ("task", "task", ["kill", "read_log"]),
        ("server", "idle_server", ["start", "stop", "reboot"]),
        ("volume", "protected", ["snapshot", "extend", "unprotect"]),
        ("snapshot", "snapshot", ["restore", "delete"]),
    ):
        yield from (in_admin(model, action, row, audited=False) for action in actions)
    yield in_admin("volume", "attach", "free", confirmed="1", target="next")
    yield in_admin("volume", "detach", "attached", confirmed="1", **{"source-{attached}": "live"})
    yield in_admin("volume", "move", "attached", confirmed="1", target="next", **{"source-{attached}": "live"})
    yield in_admin("volume", "delete", "free", confirmed="1", **{"confirm-{free}": "free"})
    yield button("/admin/console/volume/create/", ADMIN, cloud="os", name="new", size=1)
    for model in ("channel", "silence", "storedgrant", "user"):
        yield button(f"/admin/console/{model}/add/", ADMIN, audited=False)
    yield button("/admin/password_change/", ADMIN, audited=False)


ACTIONS = [
    action
    for group in (
        *(_nodes, _rollouts, _operations, _apps, _servers, _volumes, _findings, _notes_and_records),
        *(_sources, _channels, _users, _commands, _django_admin),
    )
    for action in group()
]
