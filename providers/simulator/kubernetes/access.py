"""Tokens, and the rights that ClusterRoleBindings give their accounts."""

from dataclasses import dataclass

from providers.simulator.kubernetes.kinds import KINDS, Object, name_of, timestamp
from providers.simulator.kubernetes.refusals import Refusal, about
from providers.simulator.kubernetes.store import Store

ADMIN, ANONYMOUS = "admin", "system:anonymous"


@dataclass(frozen=True)
class Right:
    verb: str
    group: str
    resource: str
    """With its subresource, such as `pods/log`."""


class Access:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.tokens: dict[str, Object] = {}
        """The account of each. Delete one to make it expire."""
        self.forbidden: set[str] = set()
        """Resources, such as `ingresses` or `pods/eviction`, that are refused to everyone but the admin."""

    def issue(self, account: Object) -> Object:
        token = f"planted-token-{self.store.new_id()}"
        self.tokens[token] = account
        return {"token": token, "expirationTimestamp": timestamp(86400)}

    def user_of(self, authorization: str) -> str:
        if not authorization:
            return ANONYMOUS
        account = self.tokens.get(authorization.removeprefix("Bearer "))
        current = account and self.store.find("serviceaccounts", name_of(account))
        if not account or not current or current["metadata"]["uid"] != account["metadata"]["uid"]:
            raise Refusal(401, "Unauthorized")
        return "system:serviceaccount:" + name_of(account).replace("/", ":")

    def allows(self, user: str, right: Right) -> bool:
        if user == ADMIN:
            return True
        asked = {"verbs": right.verb, "apiGroups": right.group, "resources": right.resource}
        return right.resource not in self.forbidden and any(
            all({value, "*"} & set(rule.get(key, ())) for key, value in asked.items()) for rule in self._rules(user)
        )

    def require(self, user: str, right: Right, name: str) -> None:
        if self.allows(user, right):
            return
        kind = KINDS[right.resource.partition("/")[0]]
        namespace = name.partition("/")[0] if kind.namespaced else ""
        where = f'in the namespace "{namespace}"' if namespace else "at the cluster scope"
        cannot = f'cannot {right.verb} resource "{right.resource}" in API group "{right.group}" {where}'
        raise about(kind, name, 403, f'{{}} is forbidden: User "{user}" {cannot}')

    def review(self, user: str, asked: Object) -> Object:
        """The status of a SelfSubjectAccessReview."""
        resource = f"{asked.get('resource', '')}/{asked.get('subresource', '')}".rstrip("/")
        return {"allowed": self.allows(user, Right(asked.get("verb", ""), asked.get("group", ""), resource))}

    def _rules(self, user: str) -> list[Object]:
        roles = [
            self.store.find("clusterroles", binding["roleRef"]["name"])
            for binding in self.store.every("clusterrolebindings")
            for each in binding.get("subjects", ())
            if user == f"system:serviceaccount:{each.get('namespace')}:{each['name']}"
        ]
        return [rule for role in roles if role for rule in role.get("rules", ())]
