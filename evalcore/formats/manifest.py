"""`manifest.json`: what an exported set is, and who approved each case."""

from datetime import datetime
from operator import not_
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from evalcore.core.cases import SharedCriterion


class Approval(BaseModel):
    """The record of who approved a case, and when.

    `hash` is the case's hash when it was approved, so a later edit doesn't inherit the approval.
    """

    approved_by: str
    approved_at: datetime
    verified_at: datetime
    hash: str
    conversation: str | None = None


class SignOff(BaseModel):
    """The signed result of a quarterly audit. `record_hash` is also printed on its report."""

    signed_by: str
    signed_at: datetime
    version: int
    checked: int
    corrected: int
    retired: int
    record_hash: str


class Ledger(BaseModel):
    """The set's review history: approvals, the cases that have been in dev, and audits."""

    cases: dict[str, Approval]
    been_in_dev: list[str]
    audits: list[SignOff] = []


class TopicCoverage(BaseModel):
    """A topic's logs and share of traffic, and how many cases it has."""

    name: str
    theme: str
    logs: int
    traffic: float
    cases: int


class CategoryEntry(BaseModel):
    """One of the team's categories. Erasure can change a name that was taken from the logs."""

    name: str
    description: str = ""
    named_from_logs: bool = Field(False, exclude_if=not_)


class CriterionEntry(SharedCriterion):
    """A shared criterion, with the categories that it applies to and who approved this version.

    With no category, it applies to every case.
    """

    model_config = ConfigDict(extra="ignore")

    version: int
    categories: list[str] = Field(default_factory=list)
    approved_by: str
    approved_at: datetime


class Counts(BaseModel):
    """The numbers of cases, by split, kind and category."""

    total: int
    dev: int
    holdout: int
    by_kind: dict[str, int]
    by_category: dict[str, int]


class Manifest(BaseModel):
    """The description of an exported set.

    It holds no time of export, so an unchanged set gives the same bytes.
    """

    format: int = 1
    suite: str
    version: int
    version_name: str | None = None
    content_hash: str
    settings: dict[str, Any]
    counts: Counts
    topics: list[TopicCoverage]
    categories: list[CategoryEntry] | None = None
    criteria: list[CriterionEntry] | None = None
    ledger: Ledger
