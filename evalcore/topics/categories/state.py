"""Whether the logs have been filed since anything last changed, and how that went."""

from dataclasses import dataclass

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from evalcore import stats
from evalcore.store.suites import Suite
from evalcore.store.tables import CategoryRow, ExampleRow, ImportRow
from evalcore.text import digest
from evalcore.topics.categories.catalogue import listed, stated_names


@dataclass(frozen=True)
class Filing:
    """The outcome of filing the logs.

    `labelled` logs have their category from a person or their file. `moved` are the others whose
    category changed. Of `checked` random logs, `right` would be filed right without their labels.
    """

    inputs: str = ""
    logs: int = 0
    labelled: int = 0
    unfiled: int = 0
    moved: int = 0
    checked: int = 0
    right: int = 0

    @property
    def accuracy(self) -> stats.Rate:
        """The estimated share of the unlabelled logs that are filed right."""
        return stats.share(self.right, self.checked)


def last_filing(suite: Suite) -> Filing:
    with suite.reading() as session:
        return Filing(**suite.row(session).filing or {})


def needs_filing(suite: Suite) -> bool:
    """Whether the categories, their examples or the logs have changed since the last filing."""
    with suite.reading() as session:
        return filing_inputs(session, suite) != Filing(**suite.row(session).filing or {}).inputs


def filing_inputs(session: Session, suite: Suite) -> str:
    """Hash what filing depends on. It is empty while there is nothing to file under."""
    described = select(CategoryRow.key, CategoryRow.name, CategoryRow.description)
    categories = session.execute(described.where(listed(suite)).order_by(CategoryRow.key)).all()
    if not categories and not stated_names(session, suite):
        return ""
    examples = select(
        func.count(), func.count().filter(ExampleRow.undone), func.max(ExampleRow.key)
    )
    imports = select(ImportRow.key, ImportRow.at).filter_by(suite_key=suite.key, finished=True)
    return digest(
        list(map(tuple, categories)),
        tuple(session.execute(examples.where(ExampleRow.suite_key == suite.key)).one()),
        sorted((key, at.isoformat()) for key, at in session.execute(imports)),
    )
