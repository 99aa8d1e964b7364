"""Selectors, tolerations and quantities. They owe nothing to the product's, which are tested against them."""

import math
import re
from collections.abc import Mapping

from providers.simulator.kubernetes.kinds import Object

TAINT = "node.kubernetes.io/"
OUT_OF_SERVICE = TAINT + "out-of-service"
_UNITS = {"m": 1e-3, "k": 1e3, "M": 1e6, "G": 1e9, "T": 1e12, "Ki": 2**10, "Mi": 2**20, "Gi": 2**30, "Ti": 2**40}


def quantity(text: str) -> float:
    number = text.rstrip("mkMGTKi")
    return float(number) * _UNITS.get(text[len(number) :], 1)


def share(value: int | str, total: int, up: bool = True) -> int:
    """A count, or a percentage of `total`."""
    return value if isinstance(value, int) else (math.ceil if up else math.floor)(int(value.rstrip("%")) * total / 100)


def selects(selector: Object | None, each: Object) -> bool:
    """An empty selector selects everything, and a missing one nothing."""
    if selector is None:
        return False
    labels = each["metadata"].get("labels", {})
    return (
        selector.get("matchLabels", {}).items() <= labels.items()
        and all(_holds(rule, labels) for rule in selector.get("matchExpressions", ()))
        and all(_holds(rule, {"metadata.name": each["metadata"]["name"]}) for rule in selector.get("matchFields", ()))
    )


def query_selects(query: Mapping[str, str], each: Object) -> bool:
    """By `labelSelector` and `fieldSelector`, of the forms a=b, a!=b and a."""
    for parameter in ("labelSelector", "fieldSelector"):
        for term in filter(None, query.get(parameter, "").split(",")):
            key, sign, wanted = [*re.split("(!=|==|=)", term, maxsplit=1), "", ""][:3]
            value = each["metadata"].get("labels", {}).get(key) if parameter == "labelSelector" else _field(each, key)
            if (value == wanted) == (sign == "!=") if sign else value is None:
                return False
    return True


def tolerates(pod_spec: Object, taint: Object) -> Object | None:
    """The toleration that does."""
    matching = (
        each
        for each in pod_spec.get("tolerations", ())
        if each.get("effect", "") in ("", taint["effect"])
        and each.get("key", "") in ("", taint["key"])
        and (each.get("operator") == "Exists" or each.get("value", "") == taint.get("value", ""))
    )
    return next(matching, None)


def taints_of(node: Object) -> list[Object]:
    return list(node["spec"].get("taints") or ())


def is_out_of_service(node: Object) -> bool:
    return any(taint["key"] == OUT_OF_SERVICE for taint in taints_of(node))


def _holds(rule: Object, labels: Mapping[str, str]) -> bool:
    if rule["operator"] in ("In", "NotIn"):
        return (labels.get(rule["key"]) in rule["values"]) is (rule["operator"] == "In")
    return (rule["key"] in labels) is (rule["operator"] == "Exists")


def _field(each: Object, path: str) -> object:
    *parents, last = path.split(".")
    for parent in parents:
        each = each.get(parent, {})
    return each.get(last, "")
