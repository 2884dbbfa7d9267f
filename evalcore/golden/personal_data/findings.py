"""A case's findings: what the rules find now, with what the model found before. No model runs."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from evalcore.cases import Case
from evalcore.golden.personal_data import rules
from evalcore.golden.personal_data.finding import Finding, id_words, name_words
from evalcore.golden.personal_data.identifiers import identifiers_in
from evalcore.golden.personal_data.matching import Matcher
from evalcore.golden.personal_data.records import Review, Scan
from evalcore.golden.personal_data.texts import CaseTexts
from evalcore.golden.suggestions.suggestion import Suggestion
from evalcore.text import words_in


@dataclass(frozen=True)
class CaseFindings:
    """The findings of one case that nobody has reviewed, and those kept as not personal."""

    in_text: list[Finding]
    in_id: list[Finding]
    """The names with a word in the case's id."""
    in_label: list[Finding]
    """The words of its label that are also a name's. Only an edit changes those."""
    names: list[Finding]
    """Every name that it has or had, and that was not kept. Shared texts are searched for these."""
    kept: tuple[str, ...]
    is_scanned: bool
    """Whether the model has read each of its texts as it is now."""

    @property
    def unreviewed(self) -> list[Finding]:
        return list(dict.fromkeys([*self.in_text, *self.in_id, *self.in_label]))

    @cached_property
    def matcher(self) -> Matcher:
        return Matcher(self.in_text, self.kept)


def findings_in(
    case: Case, scan: Scan, patterns: Mapping[str, str] = {}, suggestions: Sequence[Suggestion] = ()
) -> CaseFindings:
    """Return a case's findings. `patterns` are the team's own redaction patterns."""
    texts, review = CaseTexts(case, suggestions), Review.of(case)
    invented = [*review.invented, *(each.invented for each in scan.replacements)]
    replaced = [each.finding for each in scan.replacements if each.finding.kind == "name"]
    known = [*(text for each in replaced for text in (each.text, *each.spellings)), *scan.names]
    invented_words = words_in(" ".join(invented)) - _words(replaced)
    found = (
        *_names([*names_in_fields(texts), *known], invented_words),
        *_addresses(texts),
        *identifiers_in(texts, patterns),
        *_placeholders(texts, patterns),
        *(each.finding for each in scan.replacements if each.finding.kind != "name"),
    )
    settled = {text.lower() for text in (*invented, *review.not_personal)}
    distinct = {each.text.lower(): each for each in found}
    candidates = [each for text, each in distinct.items() if text not in settled]
    names = [each for each in candidates if each.kind == "name"]
    present = _parts_present(candidates, review.not_personal, texts.texts)
    in_label = _words(names) - settled
    return CaseFindings(
        [each for each in candidates if any(part.lower() in present for part in each.parts)],
        [each for each in names if id_words(case.id) & id_words(each.text)],
        [
            Finding(kind="name", text=word)
            for word in name_words(case.expected_label or "")
            if word.casefold() in in_label
        ],
        names,
        review.not_personal,
        scan.covers(texts.prose),
    )


def names_in_fields(texts: CaseTexts) -> Iterator[str]:
    for under, fields in texts.objects:
        yield from rules.field_names(fields, under)


def _parts_present(candidates: list[Finding], kept: Sequence[str], texts: list[str]) -> set[str]:
    """Return the candidates' parts that occur. A plain search spares most cases the patterns."""
    whole = "\n".join(texts).lower()
    if not any(part.lower() in whole for each in candidates for part in each.parts):
        return set()
    return Matcher(candidates, kept).parts_in(texts)


def _names(spelt: Iterable[str], invented: set[str]) -> list[Finding]:
    """Make one finding of each name, with the shorter forms of it such as "Mia" and "mia_li"."""
    every = ([w for w in name_words(name) if w.lower() not in invented] for name in spelt)
    people: dict[tuple[str, ...], set[str]] = {}
    for words in sorted(filter(None, every), key=lambda ws: (-len(ws), not ws[0].istitle())):
        own = {word.lower() for word in words}
        fuller = (name for name in people if own <= {word.lower() for word in name})
        people.setdefault(next(fuller, tuple(words)), set()).update(_spellings(words))
    return [
        Finding(kind="name", text=" ".join(name), spellings=tuple(sorted(spellings)))
        for name, spellings in people.items()
    ]


def _spellings(words: list[str]) -> list[str]:
    """Return the words that stand for a name by themselves. The "van" of "Eva van Dijk" doesn't."""
    if len(words) == 1:
        return [words[0], words[0].capitalize()]
    capitalised = [word for word in words if not word.islower()]
    return [w.capitalize() if w.islower() or w.isupper() else w for w in capitalised or words]


def _words(names: Iterable[Finding]) -> set[str]:
    return words_in(" ".join(each.text for each in names))


def _addresses(texts: CaseTexts) -> list[Finding]:
    found = [address for text in texts.texts for address in rules.addresses_in(text)]
    found += [address for _, fields in texts.objects for address in rules.field_addresses(fields)]
    return [Finding(kind="address", text=address) for address in found]


def _placeholders(texts: CaseTexts, patterns: Iterable[str]) -> list[Finding]:
    whole = "\n".join(texts.texts)
    used = (each for each in dict.fromkeys(rules.placeholders(patterns)) if each in whole)
    return [Finding(kind="placeholder", text=each) for each in used]
