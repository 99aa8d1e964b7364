"""What Kubernetes would do if it scaled or restarted a workload, or evicted a pod."""

from collections.abc import Iterator

from console.models.apps import App, AppDefinition
from console.models.kubernetes_objects import DisruptionBudget, PersistentVolume
from console.models.mesos import Task
from console.operations.timing import TIMING
from console.schedulers.apps import Emptied, Forecast, Remark, Room, below_minimum, standing
from console.schedulers.sightings import app_tasks, open_pks
from console.words import counted, lasting, some_of
from console.workloads.instances import is_available, lost_hosts

_CAVEAT = "Taints, affinity or volumes can still leave one without a place."
_MEANWHILE = "would have no backend meanwhile."


def of_scaling(app: App, definition: AppDefinition, count: int) -> Forecast:
    change, is_set = count - definition.wanted, definition.workload_kind == "StatefulSet"
    if change > 0:
        plan = f"Kubernetes starts {change:,} more, to make {count:,}."
    elif change < 0:
        which = "with the highest number" + "s" * (change < -1) if is_set else "of its choosing"
        plan = f"Kubernetes ends {counted(-change, 'pod')} {which}, to leave {count:,}."
        plan = plan if count else "Kubernetes ends all its pods."
    else:
        plan = "It wants that many already, so Moorage only waits until they are available."
    found: Forecast = [Remark(f"{standing(app)} {plan}")]
    if change < 0 and count == 0:
        found.append(Remark(f"This stops {app}. Nothing of it runs until somebody scales it up again.", "stops"))
        found.append(Emptied(open_pks(app), "would have no backend."))
    elif change < 0:
        found += below_minimum(app, count)
    if change < 0 and is_set and not definition.deletes_claims and (kept := _leaving_claims(app, definition, count)):
        fate = "The volumes are detached, keep their data and still cost money. Scaling up again puts them back to use."
        found.append(Remark(f"Kubernetes keeps {_the('claim', kept)}. {fate}", "claims"))
    if change > 0:
        found.append(Room(change, _CAVEAT, "The rest would stay Pending.", _is_apart(definition)))
    if change > 0 and count > 1 and app.volumes and not is_set:
        why = "A volume is attached to one node, so a pod that lands on another cannot start."
        found.append(Remark(f"Its pods share {_the('volume', app.volumes)}. {why}", "volume"))
    if definition.paused:
        found.append(Remark("It is paused. That holds back a new template, but not a new count."))
    if change:
        found += _autoscaler(app, definition, count)
    return [*found, *_rollout(definition), *_doubt(app)]


def of_restart(app: App, definition: AppDefinition) -> Forecast:
    wanted, is_deployment = definition.wanted, definition.workload_kind == "Deployment"
    which = f"its pods from number {definition.partition:,} up" if definition.partition else "every pod"
    plan = f"Kubernetes replaces {which}, at the pace of its update strategy, which neither that nor a budget limits."
    found: Forecast = [Remark(f"{standing(app)} {plan}")]
    if definition.partition:
        found.append(Remark(f"Its partition leaves {counted(definition.partition, 'pod')} as before.", "partition"))
    if definition.update_strategy == "Recreate":
        found.append(Remark(f"Its strategy is Recreate, so every pod stops first: {app} is down meanwhile.", "gap"))
        found.append(Emptied(open_pks(app), _MEANWHILE))
    elif definition.workload_kind == "StatefulSet":
        cost = f"{app} is down meanwhile" if wanted == 1 else "it runs short meanwhile"
        found.append(Remark(f"Each pod must end before its replacement starts: {cost}.", "gap"))
        found += [Emptied(open_pks(app), _MEANWHILE)] * (wanted == 1)
    elif is_deployment:
        waits = "If Kubernetes starts a new pod before it ends an old one, that stays Pending."
        found.append(Room(1, _CAVEAT, waits, _is_apart(definition)))
        if app.volumes:
            why = "A new pod on another node cannot have that while the old one runs, so the restart may never end."
            found.append(Remark(f"It mounts {_the('volume', app.volumes)}. {why}", "volume"))
    if app.available < wanted:
        found.append(Remark("It is short already. The restart ends only when all it wants are available.", "short"))
    return [*found, *_rollout(definition), *_doubt(app)]


def of_eviction(app: App, task: Task) -> Forecast:
    lost = lost_hosts(app.cluster_id)
    left = sum(is_available(each, lost) for each in app_tasks(app) if each.pk != task.pk)
    counts, where = is_available(task, lost), f"from {task.node}" if task.node else "before it has a node"
    which = f"Kubernetes evicts {task} {where}, in {app.cluster}."
    if app.wanted and task.controller:
        loss = f"This leaves {left or 'none'} until" if counts else "This pod is not ready, so nothing is lost before"
        which = f"{which} {standing(app)} {loss} its {task.controller} replaces it."
    found: Forecast = [Remark(which)]
    if task.controller in ("Job", "CronJob"):
        found.append(Remark("Its work so far is lost. Its Job counts that as a failure, and may not try again.", "job"))
    elif counts and task.controller and not left:
        found.append(Remark(f"This is the last available pod: {app} is down until another is ready.", "last"))
    elif counts and task.controller and left < (app.minimum or 0):
        found.append(Remark(f"That takes {app} below its minimum of {app.minimum:,}.", f"below {left}"))
    found.append(Emptied({task.pk}, _MEANWHILE if task.controller else "would have no backend."))
    if task.controller == "DaemonSet":
        found.append(Remark("Its replacement starts on the same node."))
    if task.volumes and task.controller:
        found.append(Remark(f"It mounts {_the('volume', task.volumes)}, which its replacement must wait for."))
    return [*found, *_budgets(task, counts), *_doubt(app)]


def losses_by_eviction(task: Task) -> list[str]:
    losses = [f"{task} has no controller, so nothing will replace it."] * (not task.controller)
    if task.empty_dirs:
        losses.append(f"What {task} holds in {_the('emptyDir volume', task.empty_dirs)} is lost.")
    return losses


def losses_by_scaling(app: App, count: int) -> list[str]:
    definition = app.definition()
    if not (definition and definition.deletes_claims and count < definition.wanted):
        return []
    claims, namespace = _leaving_claims(app, definition, count), app.framework.framework_id
    bound = PersistentVolume.objects.filter(cluster=app.cluster_id, claim__in=[f"{namespace}/{c}" for c in claims])
    policies = list(bound.values_list("reclaim_policy", flat=True))
    if len(policies) < max(len(claims), 1) or len(set(policies)) > 1:
        fate = "Each volume whose reclaim policy is Delete is destroyed, with its data."
    elif policies[0] == "Delete":
        fate = "The volumes are destroyed, with their data."
    else:
        fate = "The volumes stay, as Released, but a pod that starts later does not get them back."
    which = _the("claim", claims) if claims else "the claims of the pods that it removes"
    return [f"{app} has whenScaled: Delete, so Kubernetes deletes {which}. {fate}"]


def _leaving_claims(app: App, definition: AppDefinition, count: int) -> list[str]:
    """The claims that the pods with the highest numbers have to themselves."""
    pods = app.tasks().filter(ended_at=None, gone_at=None).values_list("task_id", "claims")
    by_number = sorted(pods, key=lambda pod: (len(pod[0]), pod[0]))
    # While a pod is missing, it is not known which of the others stay.
    leaving = by_number[max(count - max(definition.wanted - len(by_number), 0), 0) :]
    return [each for pod, claims in leaving for each in claims or () if each.endswith(f"-{pod.partition('/')[2]}")]


def _autoscaler(app: App, definition: AppDefinition, count: int) -> Iterator[Remark]:
    if "horizontalpodautoscalers" in app.cluster.unread_kinds:
        yield Remark("Moorage cannot read autoscalers here, so one may undo this.", "autoscaler")
    elif scaler := definition.autoscaler:
        name, least, most = scaler["name"], scaler["least"], scaler["most"]
        if not count:
            yield Remark(f"Its autoscaler {name} leaves 0 alone, and takes over again once it is scaled up.")
            return
        verb = "may" if least <= count <= most else "will"
        text = f"Its autoscaler {name} keeps it between {least:,} and {most:,}, and {verb} undo this within seconds."
        yield Remark(f"{text} To keep the count, change the autoscaler.", "autoscaler")


def _budgets(task: Task, is_ready: bool) -> Iterator[Remark]:
    if "poddisruptionbudgets" in task.cluster.unread_kinds:
        yield Remark("Moorage cannot read disruption budgets here. Kubernetes still refuses what one forbids.")
        return
    if task.state != "TASK_RUNNING":  # no budget holds a Pending pod
        return
    near = DisruptionBudget.objects.filter(cluster=task.cluster_id, namespace=task.task_id.partition("/")[0])
    budgets = [budget for budget in near.order_by("name") if budget.covers(dict(task.raw_labels))]
    if len(budgets) > 1:
        names = some_of([budget.name for budget in budgets])
        yield Remark(f"The budgets {names} all cover it, and Kubernetes refuses to evict such a pod.", "budgets")
    for budget in budgets[:1] * (len(budgets) == 1):
        if budget.allowed or (not is_ready and (budget.evicts_unready or budget.healthy >= budget.desired > 0)):
            yield Remark(f"Its disruption budget {budget.name} allows this.")
        else:
            why = f"it needs {budget.desired:,} ready, and has {budget.healthy:,}"
            plan = f"Moorage asks for {lasting(TIMING.patience)}, and never bypasses it."
            yield Remark(f"Its disruption budget {budget.name} allows no eviction now: {why}. {plan}", "budget")


def _is_apart(definition: AppDefinition) -> bool:
    return "kubernetes.io/hostname" in definition.apart_by


def _the(noun: str, names: list[str]) -> str:
    return f"the {noun}{'s' * (len(names) > 1)} {some_of(names)}"


def _rollout(definition: AppDefinition) -> Iterator[Remark]:
    if definition.stalled:
        yield Remark(definition.stalled, "stalled")
    elif definition.deployment_id:
        yield Remark("Kubernetes is changing it already. This ends only when that has ended too.", "deployment")


def _doubt(app: App) -> Iterator[Remark]:
    if (cluster := app.cluster).stale or cluster.last_error:
        why = cluster.last_error or f"{cluster} has not been synced lately."
        yield Remark(f"These figures may be out of date. {why}", "stale")
