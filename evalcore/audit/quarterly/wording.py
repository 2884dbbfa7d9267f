"""A quarterly audit's cases, in the words that its page shows."""

from evalcore.audit.quarterly.verification import CaseToVerify


def why_chosen(check: CaseToVerify) -> str:
    """Say why a case is in the audit, and whether a change to it waits."""
    if check.overdue_since:
        why = f"Its review date, {check.overdue_since}, has passed."
    else:
        why = f"It was last verified on {check.verified_at:%Y-%m-%d}."
    if check.change_waits:
        why += " A change to it waits for review, and will be laid over any correction."
    return why
