"""Access control: roles, login expiry and logout, and where the app may listen without login."""

import time
import unicodedata
from collections.abc import Mapping
from ipaddress import ip_address
from pathlib import Path
from typing import Any, Literal

from evalcore.core.errors import EvalcoreError, InputError
from evalcore.core.settings import LoginSettings
from evalcore.core.text import as_text, digest, listing, shorten

Role = Literal["viewer", "reviewer", "admin"]
Claims = Mapping[str, Any]
"""The claims of an OpenID Connect ID token."""

ROLES: tuple[Role, ...] = ("viewer", "reviewer", "admin")
CLAIM_BY_PREFIX = {"group": "groups", "role": "roles"}
"""The claim to search for each prefix of a `[login]` entry, such as `group:evals-admins`."""
VERIFYING_CLAIMS = ("email_verified", "xms_edov")
"""The claims by which OpenID Connect and Microsoft Entra say that an email address is verified."""
NO_LOGIN = "EVALCORE_WITHOUT_LOGIN"
"""`evalcore app --without-login` sets this variable to 1."""
LOGIN_HOURS = 12
"""A login's lifetime. Roles are read only at login, and Streamlit's cookie would last 30 days."""


class AccessEndedError(EvalcoreError):
    """The user's login has ended, or their role has changed, since the page was rendered."""


def require_role(held: Role, needed: Role) -> None:
    """Raise InputError unless the `held` role is the `needed` role or a higher one."""
    if ROLES.index(held) < ROLES.index(needed):
        holder = "an admin" if needed == "admin" else f"a {needed}"
        raise InputError(f"This is for {holder}, and you are a {held} here.")


def end_login(workspace: Path, claims: Claims) -> None:
    """Record a logout. Streamlit forgets the login only in the tab that logs out."""
    marker = _logout_marker(workspace, claims)
    marker.parent.mkdir(exist_ok=True)
    marker.touch()


def login_has_ended(workspace: Path, claims: Claims) -> bool:
    """Whether a login has expired, or the user has logged out."""
    has_expired = time.time() - float(claims.get("iat", 0)) > LOGIN_HOURS * 3600
    return has_expired or _logout_marker(workspace, claims).exists()


def _logout_marker(workspace: Path, claims: Claims) -> Path:
    """Return the file that marks one login as ended. Each login's ID token has its own nonce."""
    return workspace / "logouts" / digest([claims.get(n) for n in ("iss", "sub", "iat", "nonce")])


def admit(claims: Claims, login: LoginSettings) -> tuple[str, Role]:
    """Return the user's name and highest role. Raise InputError if `[login]` gives them no role."""
    address = _verified_address(claims, login)
    entries = dict(zip(ROLES, (login.viewers, login.reviewers, login.admins), strict=True))
    for role in reversed(ROLES):
        if any(_entry_matches(entry, address, claims) for entry in entries[role]):
            return address or _account_name(claims), role
    prefixes = {_parse_entry(entry)[0] for listed in entries.values() for entry in listed}
    sentences = [f"{address or _account_name(claims)} has no role here."]
    if None in prefixes and not address:
        email = as_text(claims.get("email"))
        sentences.append(
            f"The address {email} is not verified by the login provider."
            if email
            else "The login provider sent no email address."
        )
    sentences += [
        _describe_claim(claims, claim)
        for prefix, claim in CLAIM_BY_PREFIX.items()
        if prefix in prefixes
    ]
    raise InputError(" ".join([*sentences, "Roles are under [login] in evalcore.toml."]))


def _verified_address(claims: Claims, login: LoginSettings) -> str | None:
    """Return the token's email address, or None unless the address is verified or trusted."""
    stated = [as_text(claims[name]).lower() for name in VERIFYING_CLAIMS if name in claims]
    is_verified = set(stated) <= {"true", "1"} if stated else login.trust_every_email
    email = as_text(claims.get("email"))
    return email if is_verified and "@" in email else None


def _parse_entry(entry: str) -> tuple[str | None, str]:
    """Split a `[login]` entry into a prefix and a name. An email address has no prefix."""
    prefix, _, name = entry.strip().partition(":")
    if prefix.lower() in CLAIM_BY_PREFIX:
        return prefix.lower(), name.strip()
    return None, entry.strip()


def _entry_matches(entry: str, address: str | None, claims: Claims) -> bool:
    """Whether a `[login]` entry names the user's address, domain, group or role."""
    prefix, name = _parse_entry(entry)
    if prefix:
        return name in _claim_values(claims, CLAIM_BY_PREFIX[prefix])
    if not address:
        return False
    return name.casefold() in (address.casefold(), "*@" + address.casefold().rpartition("@")[2])


def _claim_values(claims: Claims, claim: str) -> list[str]:
    """Return a claim's values as a list. Some providers send a single value without a list."""
    value = claims.get(claim)
    return [as_text(item) for item in (value if isinstance(value, list) else [value]) if item]


def _account_name(claims: Claims) -> str:
    """Name a user who has no verified address, by their display name and the provider's id.

    Users can often choose their display name, so it is never used alone or if it looks like an
    email address.
    """
    account = f"account {as_text(claims.get('oid') or claims.get('sub'))}"
    name = unicodedata.normalize("NFKC", shorten(claims.get("name"), 40))
    is_plain = name and name.isprintable() and set(name).isdisjoint("@()")
    return f"{name} ({account})" if is_plain else account


def _describe_claim(claims: Claims, claim: str) -> str:
    """Say what the provider sent in a claim, or why it sent nothing."""
    if values := _claim_values(claims, claim):
        return f"The login provider gave these {claim}: {listing(values)}."
    if claim == "groups" and (claims.get("hasgroups") or claim in claims.get("_claim_names", ())):
        return (
            "The account is in too many groups for the login provider to list (a group overage). "
            "Have it send only the groups assigned to this application, or use app roles."
        )
    return f"The login provider sent no {claim} claim in the ID token."


def is_loopback(address: str | None) -> bool:
    """Whether a host name or IP address is reachable only from this machine."""
    try:
        return address == "localhost" or ip_address(address or "").is_loopback
    except ValueError:
        return False
