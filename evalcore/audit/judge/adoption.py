"""Making a judge that was tried the team's own."""

from itertools import count as counting

import tomlkit

from evalcore.audit.judge.calibration import JUDGE_FIELDS, Tryout
from evalcore.audit.judge.wording import tryout_summary
from evalcore.disk import read_text, write_atomically
from evalcore.golden.lifecycle import resubmit
from evalcore.golden.records import case_rows, content, queue_ends, revise
from evalcore.settings import Settings
from evalcore.store.suites import Suite, require_reviewer
from evalcore.store.tables import LIVE, CaseRow
from evalcore.text import count


def adopt(suite: Suite, tryout: Tryout, settings: Settings, by: str) -> str:
    """Write the judge into evalcore.toml. A new rubric reaches its cases as pending revisions."""
    candidate, path, revised = tryout.candidate, settings.file, 0
    with suite.writing() as session:
        document = tomlkit.parse(read_text(path) if path.exists() else "")
        chosen = candidate.model_dump(include={*JUDGE_FIELDS}, exclude_none=True)
        document.setdefault("judge", tomlkit.table()).update(chosen)
        if candidate.rubric:
            own, positions = suite.row(session), counting(queue_ends(session, suite)[1])
            if own.profile["default_rubric"] == candidate.replaces:
                own.profile = own.profile | {"default_rubric": candidate.rubric}
            why = f"Given the rubric of judge tryout {tryout.number}."
            for row in case_rows(session, suite, CaseRow.state.in_(LIVE)):
                if content(row).rubric == candidate.replaces:
                    revise(
                        row, content(row).edit(rubric=candidate.rubric), require_reviewer(by), why
                    )
                    resubmit(session, row, require_reviewer(by), why, next(positions))
                    revised += 1
        suite.note(
            session,
            require_reviewer(by),
            "adopted a judge",
            candidate.model or "",
            tryout_summary(tryout),
        )
        write_atomically(path, tomlkit.dumps(document).encode())
    cases = f" The new rubric waits for review in {count(revised, 'case')}." if revised else ""
    return f"The judge is in {path.name}. Commit that, and rescore the baseline with it.{cases}"
