from collections.abc import Collection

from django.db.models import Q

from console.effects.base import Effect
from console.effects.tokens import describe_loss
from console.models.grants import StoredGrant, grants_of
from console.models.tokens import Token, TokenScope
from console.models.users import Role


def effects_of_taking_back(grants: Collection[StoredGrant]) -> list[Effect]:
    """A warning for each token in use by Traefik or by hosts that works only because of these grants."""
    ending, found = [grant.pk for grant in grants], {}
    for grant in grants:
        for token in _tokens_under(grant):
            if not token.refusal and not grants_of(token.person).filter(cluster=token.cluster).exclude(pk__in=ending):
                found[token.pk] = describe_loss(token, f"It works only while {token.owner} has the grant.")
    return list(found.values())


def _tokens_under(grant: StoredGrant) -> list[Token]:
    if not grant.cluster_id:
        return []
    holders = Q(user=grant.user_id) if grant.user_id else Q(user__memberships__group=grant.group)
    tokens = Token.objects.filter(holders, cluster=grant.cluster_id, user__role=Role.VIEWER).exclude(last_used_at=None)
    return list(tokens.exclude(scope_name=TokenScope.ROUTES, given_to_viewer=True).select_related("user", "cluster"))
