import pytest

from evalcore.core.errors import InputError
from evalcore.workspace.privacy import redaction
from evalcore.workspace.privacy.redaction import DEFAULT, Redactor

PERSONAL = {
    "[EMAIL]": [
        "kim.lee+a@mail.example.co.uk",
        "o'brien@example.ie",
        "josé@exämple.de",
        "k%40example.com",
    ],
    "[PHONE]": [
        *(
            "+44 20 7946 0958",
            "+14155552671",
            "(+44) 20 7946 0958",
            "415-555-2671x12",
            "+1 (555) 123-4567",
            "+49 (0)30 901820",
        ),
        *("0044 20 7946 0958", "(415) 555-2671", "415-555-2671", "415.555.2671", "555 123 4567"),
        *("1-800-555-0199", "020 7946 0958", "07700 900123", "07700900123", "06 12 34 56 78"),
        *("030 12345678", "(02) 9876 5432", "+33\u00a06\u00a012\u00a034\u00a056\u00a078"),
    ],
    "[CARD]": [
        "4111 1111 1111 1111",
        "4111-1111-1111-1111",
        "5555555555554444",
        "3782 822463 10005",
    ],
    "[IBAN]": ["DE89 3704 0044 0532 0130 00", "GB82WEST12345698765432", "nl91 abna 0417 1643 00"],
    "[API_KEY]": [
        *(
            start + "a1B2c3D4" * 4
            for start in ("sk-ant-api03-", "sk_live_", "ghp_", "xoxb-", "AIza")
        ),
        "AKIA" + "EXAMPLE7" * 2,
        ".".join(["eyJ" + "hbGciOi1" * 2] * 3),
    ],
}
HARMLESS = [
    *(
        "order 1234567890",
        "I called about it, 12345678",
        "Order #112-1234567-1234567",
        "order number 415-555-2671",
        "ORD-2026-000123",
    ),
    *("invoice 4111111111111111", "4111 1111 1111 1112", "9007199254740993", "1769868000000"),
    *("2026-01-31 14:00:00+01:00", "01.02.2026 10:30", "call on 01/02/2026", "text me 2026-01-31"),
    *(
        "$1,234,567.89",
        "1 234 567,89 €",
        "+1 000 000",
        "call costs 1 000 000",
        "0.4111111111111111",
    ),
    *(
        "v10.15.7.1234",
        "react@18.2.0",
        "logo@2x.png",
        "192.168.100.200",
        "+37.7749295, -122.4194155",
    ),
    *("ISBN 978-0-306-40615-7", "123e4567-e89b-12d3-a456-426614174000", "10 20 30 40 50 60"),
    *("sk_model_selection_helper", "api_key = os.environ_variable_name", "1Z999AA10123456784"),
]


@pytest.mark.parametrize(("kind", "text"), [(k, t) for k, texts in PERSONAL.items() for t in texts])
def test_personal_data_is_replaced_and_its_surroundings_stay(kind, text):
    for frame in ("{}", "It is {}.", "('{}', 2 more)", "是{}。", "a\\n{}\\n"):
        assert DEFAULT(frame.format(text)) == frame.format(kind)
    assert DEFAULT.findings({"a": [text]}) == [(kind, text)]


@pytest.mark.parametrize("text", HARMLESS)
def test_orders_dates_prices_and_versions_stay(text):
    assert DEFAULT(text) == text


@pytest.mark.parametrize(
    ("given", "stored"),
    [
        ("call me on 4155552671 today", "call me on [PHONE] today"),
        ("in case 415-555-2671 is busy", "in case [PHONE] is busy"),
        ("my number is 555-0199", "my number is [PHONE]"),
        ("+44 20 7946 0958 24 hours a day", "[PHONE] 24 hours a day"),
        ("415-555-2671 415-555-2672", "[PHONE] [PHONE]"),
        ("4111 1111 1111 1111 12/28", "[CARD] 12/28"),
        ("a@example.com,b@example.com", "[EMAIL],[EMAIL]"),
        ("api_key=" + "0f3a" * 8, "api_key=[API_KEY]"),
        ({"phone": 4155552671, "n": 4155552671}, {"phone": "[PHONE]", "n": 4155552671}),
        ({"X-Api-Key": "0f3a" * 8}, {"X-Api-Key": "[API_KEY]"}),
        ({"a@example.com": 1, "b@example.com": True}, {"[EMAIL]": 1, "[EMAIL] 2": True}),
    ],
)
def test_context_decides_the_doubtful(given, stored):
    assert DEFAULT(given) == stored
    assert DEFAULT(stored) == stored


def test_a_team_adds_its_own_patterns():
    redactor = Redactor({"member id": r"\bM-\d{4}\b"})
    assert redactor(["M-1234 of a@example.com"]) == ["[MEMBER_ID] of [EMAIL]"]


@pytest.mark.parametrize(
    ("pattern", "reason"),
    [("(", "not a regular expression"), (r"\d*", "matches empty text"), (r"(a|aa)+$", "too long")],
)
def test_a_bad_or_runaway_pattern_is_named(monkeypatch, pattern, reason):
    monkeypatch.setattr(redaction, "PATTERN_SECONDS", 0.02)
    with pytest.raises(InputError, match=f"'mine'.*{reason}"):
        Redactor({"mine": pattern})("a" * 80 + "!")


@pytest.mark.parametrize("unit", ["a", "a.", "a@", "1", "1 ", "sk_", "eyJ-", "call ", "bearer a_"])
def test_data_is_found_after_text_that_makes_patterns_backtrack(unit):
    """A search that is quadratic would take minutes on these."""
    filler = unit * (100_000 // len(unit))
    found = DEFAULT(f"{filler}\nkim@example.com, +44 20 7946 0958, ghp_{'a1' * 18}")
    assert found.endswith("\n[EMAIL], [PHONE], [API_KEY]")


def test_a_passages_id_is_not_a_phone_number_but_a_users_may_be():
    assert DEFAULT("cloud_03771-1594-3365 wa_07700900123") == "cloud_03771-1594-3365 wa_[PHONE]"
