"""Warnings about cases whose checks can't be relied on."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from evalcore.core.cases import Case
from evalcore.core.errors import InputError
from evalcore.core.messages import Response, ToolCall
from evalcore.core.text import as_text, did_you_mean, folded
from evalcore.evals.scorers.grader import preview
from evalcore.evals.scorers.tools import differences
from evalcore.workspace.cases.queries import labels
from evalcore.workspace.cases.records import contents, linking_words
from evalcore.workspace.cases.similarity import case_vectors, cosine_rows
from evalcore.workspace.review.approval import approval_faults
from evalcore.workspace.store.suites import SuiteStore, cached_read
from evalcore.workspace.store.tables import LIVE, CaseRow


def lint_case(case: Case) -> list[str]:
    """List the problems in a case's checks that can be found without calling a model."""
    try:
        empty, own = preview(case, Response("")), preview(case, Response(case.expected_output))
    except InputError as error:
        return [f"Its checks can't be run: {error}."]
    found = approval_faults(case, logged=case)
    failed = [s.reason for s in own.values() if s.status == "fail" and s.stage == "answer"]
    if failed and case.expected_output is not None and not found:
        found.append(f"Its reference answer fails its own checks. {' '.join(failed)}")
    if empty and all(score.status == "pass" for score in empty.values()):
        found.append("An empty answer would pass its checks.")
    return found + list(_check_warnings(case))


def lint_label(label: str | None, known: Sequence[str]) -> list[str]:
    """Return a warning if `label` is not among the `known` labels, or else an empty list."""
    if label is None or not known or folded(label.strip()) in map(folded, known):
        return []
    return [f"“{label}” is not one of the suite's labels.{did_you_mean(label, known)}"]


def _check_warnings(case: Case) -> Iterator[str]:
    """Yield warnings for misspelt check fields, and for required calls that failed in the log."""
    for key, meant in case.misspelt_checks.items():
        yield f"Its metadata has “{key}”, which checks nothing. The field is {meant}."
    for call in map(ToolCall.parse, case.expected_tools):
        same = [
            logged
            for logged in case.logged_calls
            if logged.name == call.name and not any(differences(call.arguments, logged.arguments))
        ]
        if call.arguments and same and all(logged.error for logged in same):
            yield (
                f"It requires {call.name} with the values that failed in the log, and a call that "
                "fails does not count. Correct a value, or require fewer."
            )


def disagree(a: Case, b: Case) -> bool:
    """Whether two cases have conflicting references, labels, or required and forbidden phrases."""

    def expected(case: Case) -> tuple[str, str, set[str]]:
        output, label = (
            folded(as_text(v).strip()) for v in (case.expected_output, case.expected_label)
        )
        return output, label, set(map(folded, case.expected_contains))

    def forbids(one: Case, other: Case) -> bool:
        return not set(map(folded, one.must_not_contain)).isdisjoint(expected(other)[2])

    differ = (x and y and x != y for x, y in zip(expected(a), expected(b), strict=True))
    return any(differ) or forbids(a, b) or forbids(b, a)


@cached_read
def weak_cases(suite: SuiteStore) -> dict[str, list[str]]:
    """Map the id of each pending or dev case that has lint warnings to those warnings."""
    with suite.reading() as session:
        cases = contents(
            session, suite, CaseRow.revision, CaseRow.state.in_(LIVE), ~CaseRow.held_out
        )
    found: defaultdict[str, list[str]] = defaultdict(list)
    profile = suite.profile()
    vectors = case_vectors(suite, profile.link_encoder, [linking_words(case) for case in cases])
    for case, cosines in zip(cases, cosine_rows(vectors, range(len(cases))), strict=True):
        near = (cases[n] for n in np.flatnonzero(cosines >= profile.link_threshold).tolist())
        found[case.id] += lint_case(case) + [
            f"It is nearly the same as {other.id}, which expects something else."
            for other in near
            if other is not case and disagree(case, other)
        ]
    uses = Counter(case.expected_label for case in cases)
    for case in cases:
        # A label used once may be new, but one that is nearly another label is a typo.
        if case.expected_label and uses[case.expected_label] == 1:
            known = labels(suite, without=case.id)
            if did_you_mean(case.expected_label, known):
                found[case.id] += lint_label(case.expected_label, known)
    return {name: problems for name, problems in found.items() if problems}
