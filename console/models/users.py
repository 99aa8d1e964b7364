from typing import Any, ClassVar

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.contrib.auth.validators import UnicodeUsernameValidator
from django.db import models
from django.db.models.functions import Lower
from django.utils import timezone

from console.links import row_url


class Role(models.TextChoices):
    """A user's level of access. Each role may do all that the one before may."""

    VIEWER = "viewer"
    OPERATOR = "operator"
    ADMIN = "admin"


ROLES = tuple(Role.values)
"""From the lowest to the highest."""


def role_allows(held: str, needed: str) -> bool:
    return ROLES.index(held) >= ROLES.index(needed)


class HashedPassword(str):
    """A password whose hash was worked out ahead, so that the transaction which stores it stays short."""

    encoded = "unhashed"
    """Until it is set, no password matches it."""


class UserManager(BaseUserManager["User"]):
    def get_by_natural_key(self, username: str | None) -> "User":
        """Find a user by exact name or else in any case, since phones capitalise the first letter of a name."""
        return self.filter(username=username).first() or self.get(username__iexact=username)

    def create_user(self, username: str, password: str | None = None, **fields: Any) -> "User":
        user = self.model(username=username, **fields)
        user.set_password(password)
        user.save()
        return user

    def create_superuser(self, username: str, password: str | None = None, **fields: Any) -> "User":
        return self.create_user(username, password, role=Role.ADMIN, **fields)


class User(AbstractBaseUser):
    KIND = "users"
    USERNAME_FIELD = "username"

    username = models.CharField(max_length=150, unique=True, validators=[UnicodeUsernameValidator()])
    role = models.CharField(max_length=16, choices=Role, default=Role.VIEWER)
    is_active = models.BooleanField(default=True)
    time_zone = models.CharField(max_length=64, blank=True, help_text="Leave it blank to use the browser's time zone.")

    # The issuer and subject of someone who signs in by OIDC. Names can be changed and reused there; this cannot.
    oidc_identity = models.CharField(max_length=1000, blank=True, editable=False)

    # Part of what every session is signed with, so a new value ends them all.
    session_salt = models.CharField(max_length=32, blank=True, editable=False)

    objects: ClassVar[UserManager] = UserManager()

    held_grants: list[tuple[str, int | None, int | None]] | None = None
    """What `grants.held_by` has read for this object."""

    class Meta:
        constraints = [
            models.UniqueConstraint(Lower("username"), name="one_user_per_name_in_any_case"),
            models.UniqueConstraint(
                "oidc_identity", condition=~models.Q(oidc_identity=""), name="one_user_per_identity"
            ),
        ]

    def get_absolute_url(self) -> str:
        return row_url(self.KIND, self.pk)

    def set_password(self, raw_password: str | None) -> None:
        if isinstance(raw_password, HashedPassword):
            self.password = raw_password.encoded
        else:
            super().set_password(raw_password)

    def get_session_auth_hash(self) -> str:
        return super().get_session_auth_hash() + self.session_salt

    def refresh_from_db(self, *args: Any, **options: Any) -> None:
        self.held_grants = None
        super().refresh_from_db(*args, **options)

    @property
    def is_operator(self) -> bool:
        """Whether they operate everywhere. A grant does not count."""
        return self.is_active and role_allows(self.role, Role.OPERATOR)

    @property
    def is_admin(self) -> bool:
        return self.is_active and self.role == Role.ADMIN

    @property
    def can_sign_in(self) -> bool:
        return self.is_active and self.sign_in_method != "none"

    @property
    def sign_in_method(self) -> str:
        return "oidc" if self.oidc_identity else "password" if self.has_usable_password() else "none"

    # Django admin asks these three. It is for admins alone.

    @property
    def is_staff(self) -> bool:
        return self.is_admin

    def has_perm(self, perm: str, obj: object = None) -> bool:
        return self.is_admin

    def has_module_perms(self, app_label: str) -> bool:
        return self.is_admin


class SignInAttempt(models.Model):
    """A recent password attempt that failed, or is still being checked."""

    at = models.DateTimeField(default=timezone.now, db_index=True)
    # Hashed, since people type their password into the wrong box.
    name_digest = models.CharField(max_length=64)
    address = models.CharField(max_length=64)

    def __str__(self) -> str:
        return f"Attempt from {self.address}"
