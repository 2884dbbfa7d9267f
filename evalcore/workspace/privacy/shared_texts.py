"""The texts of an export that belong to no single case, such as criteria and the names of topics.

A finding in one is replaced with a placeholder such as [NAME], since no customer sends that text.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from evalcore.core.cases import FAILURE_MODE, Case
from evalcore.core.text import shorten, strings_in
from evalcore.formats.manifest import Manifest
from evalcore.workspace.cases.records import lineage_of
from evalcore.workspace.privacy.case_texts import id_as_text
from evalcore.workspace.privacy.detection import findings_in
from evalcore.workspace.privacy.findings import Finding, Scan, SharedScan, id_words
from evalcore.workspace.privacy.occurrences import Matcher

OTHER_ID = "The id of a case that is not exported"


@dataclass(frozen=True)
class SharedText:
    """A text, and where an export has it."""

    place: str
    text: str

    @property
    def is_id(self) -> bool:
        return self.place == OTHER_ID

    @property
    def prose(self) -> str:
        return id_as_text(self.text) if self.is_id else self.text


def shared_texts(cases: Sequence[Case], manifest: Manifest | None) -> list[SharedText]:
    """List each text that these cases share, and each of the manifest's, once."""
    places = [*_of_cases(cases), *(_of_manifest(manifest) if manifest else ())]
    own_ids = {(OTHER_ID, case.id) for case in cases}
    distinct: dict[tuple[bool, str], SharedText] = {}
    for place, values in places:
        for text in strings_in(values):
            if text.strip() and (place, text) not in own_ids:
                distinct.setdefault((place == OTHER_ID, text), SharedText(place, text))
    return list(distinct.values())


def shared_findings(
    source: SharedText,
    scan: SharedScan,
    patterns: Mapping[str, str],
    names_by_word: Mapping[str, Collection[Finding]],
) -> list[Finding]:
    """Return a text's findings as it has them. `names_by_word` holds the names found in cases."""
    text, words = source.prose, id_words(source.prose)
    own = Scan(names=tuple(name for name in scan.names if words & id_words(name)))
    candidates = {
        *findings_in(Case(id="0", input=text), own, patterns).in_text,
        *(name for word in words for name in names_by_word.get(word, ())),
    }
    found = {
        Finding(kind=each.kind, text=text[start:end])
        for each in candidates
        if each.kind != "placeholder"
        for start, end in Matcher([each], scan.kept).spans(text)
    }
    kept = set(map(str.lower, scan.kept))
    return [
        each
        for each in sorted(found, key=lambda each: (each.text, each.kind))
        if each.text.lower() not in kept
    ]


def _of_cases(cases: Sequence[Case]) -> Iterator[tuple[str, object]]:
    for case in cases:
        yield _named("category", case.category), case.category
        yield OTHER_ID, [case.family, lineage_of(case).get("parent")]
        for each in case.shared_criteria:
            texts = [each.name, each.rubric, each.must_not_contain, each.replaces]
            yield _named("shared criterion", each.name), texts
        yield "The name of a failure mode", case.metadata.get(FAILURE_MODE)


def _of_manifest(manifest: Manifest) -> Iterator[tuple[str, object]]:
    for each in manifest.criteria or ():
        texts = [each.name, each.rubric, each.must_not_contain, each.replaces, each.categories]
        yield _named("shared criterion", each.name), texts
    for category in manifest.categories or ():
        yield _named("category", category.name), [category.name, category.description]
    for topic in manifest.topics:
        yield _named("topic", topic.name), topic.name
        yield _named("theme", topic.theme), topic.theme
    yield "The suite's description", manifest.settings.get("description")
    yield "The suite's default rubric", manifest.settings.get("default_rubric")
    yield "The name of the suite or its version", [manifest.suite, manifest.version_name]
    yield OTHER_ID, manifest.ledger.been_in_dev


def _named(noun: str, name: str) -> str:
    return f"The {noun} “{shorten(name, 60)}”"
