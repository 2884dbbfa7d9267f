"""A shop whose refund policy has changed, with logs that still give the old one. Model-written."""

from datetime import UTC, datetime, timedelta

from evalcore import open_suite

MONDAY = datetime(2026, 9, 7, 9, tzinfo=UTC)
QUESTION = "How long do I have to return a kettle?"
RIGHT, STALE = "You can return it within 14 days.", "You can return it within 30 days."
RETURNS = {"id": "returns", "input": QUESTION, "expected_contains": ["14 days"], "split": "dev"}


def shop(*cases):
    """Open the default suite, with these cases approved, or else the one about returns."""
    suite = open_suite(reviewer="Ann")
    for case in cases or [RETURNS]:
        suite.cases.approve([suite.cases.add(case).case.id])
    return suite


def logs(prefix, outputs, question=QUESTION, week=0, **fields):
    """One log for each output, a minute apart, each in a conversation of its own."""
    return [
        {
            "id": f"{prefix}{n}",
            "input": question,
            "output": output,
            "conversation_id": f"{prefix}{n}",
        }
        | {"timestamp": (MONDAY + timedelta(weeks=week, minutes=n)).isoformat(), **fields}
        for n, output in enumerate(outputs)
    ]
