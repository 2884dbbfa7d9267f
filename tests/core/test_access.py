import time

import pytest

from evalcore.core.access import admit, end_login, login_has_ended
from evalcore.core.errors import InputError
from evalcore.core.settings import LoginSettings

LOGIN = LoginSettings(
    admins=["lead@example.com", "group:evals-admins"],
    reviewers=["role:Reviewer", "group:team@example.net"],
    viewers=["*@example.com"],
)
TRUSTING = LOGIN.model_copy(update={"trust_every_email": True})


def verified(email):
    return {"email": email, "email_verified": True}


@pytest.mark.parametrize(
    ("claims", "role"),
    [
        (verified("Lead@Example.com"), "admin"),
        (verified("x@example.com"), "viewer"),
        (verified("x@example.com") | {"roles": ["Reviewer"]}, "reviewer"),
        ({"email": "lead@example.com", "xms_edov": True}, "admin"),
        ({"email": "lead@example.com", "xms_edov": "1"}, "admin"),
        ({"email": "lead@example.com", "roles": ["Reviewer"]}, "reviewer"),
        ({"groups": ["Everyone", "evals-admins"], "roles": ["Reviewer"]}, "admin"),
        ({"groups": "evals-admins"}, "admin"),
    ],
)
def test_the_highest_role_with_a_matching_entry_applies(claims, role):
    assert admit(claims, LOGIN)[1] == role


@pytest.mark.parametrize(
    ("claims", "cause"),
    [
        (verified("x@example.com.org"), "x@example.com.org has no role here"),
        (verified("example.com"), "has no role here"),
        (verified("group:team@example.net"), "has no role here"),
        ({"email": "lead@example.com"}, "lead@example.com is not verified"),
        (verified("lead@example.com") | {"xms_edov": False}, "is not verified"),
        ({}, "sent no email address"),
        ({}, "sent no groups claim"),
        ({"groups": "evals-admins-old"}, "these groups: evals-admins-old"),
        ({"groups": ["Evals-Admins", "Reviewer"]}, "sent no roles claim"),
        ({"_claim_names": {"groups": "src1"}}, "group overage"),
        ({"hasgroups": True}, "group overage"),
    ],
)
def test_a_refusal_names_its_cause(claims, cause):
    with pytest.raises(InputError, match=cause):
        admit(claims, LOGIN)


def test_an_address_is_trusted_only_where_the_provider_says_nothing():
    assert admit({"email": "lead@example.com"}, TRUSTING) == ("lead@example.com", "admin")
    with pytest.raises(InputError, match="is not verified"):
        admit({"email": "lead@example.com", "xms_edov": False}, TRUSTING)


@pytest.mark.parametrize(
    ("claims", "name"),
    [
        (verified("ada@example.org") | {"name": "Ada"}, "ada@example.org"),
        ({"email": "lead@example.com", "name": "Ada"}, "Ada (account 1)"),
        ({"name": "Ada", "oid": "7"}, "Ada (account 7)"),
        ({"name": "lead@example.com"}, "account 1"),
        ({"name": "lead\uff20example.com"}, "account 1"),
        ({"name": "Bob (account 2)"}, "account 1"),
    ],
)
def test_the_name_on_the_record_cannot_be_a_colleagues(claims, name):
    assert admit({"sub": "1", "roles": ["Reviewer"]} | claims, LOGIN)[0] == name


def test_a_login_ends_at_its_own_logout_or_after_twelve_hours(tmp_path):
    first = {"sub": "1", "iat": int(time.time()) - 11 * 3600, "nonce": "a"}
    second, old = first | {"nonce": "b"}, first | {"iat": first["iat"] - 2 * 3600}
    end_login(tmp_path, first)
    ended = [login_has_ended(tmp_path, claims) for claims in (first, second, old)]
    assert ended == [True, False, True]
