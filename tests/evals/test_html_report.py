from html.parser import HTMLParser
from pathlib import Path

import pytest

from evalcore import load_results
from evalcore.evals.reports.html import html
from tests.support.runs import echoes, recorded, run, write
from tests.support.sets import RELEASED

MARKUP = '</dd></title><script>a()</script><img src="x.png" onerror=a()> &amp; \x1b'
OWN_TAGS = {
    *("html", "head", "meta", "title", "style", "body", "h1", "h2", "h3", "p", "div", "span", "b"),
    *("details", "summary", "dl", "dt", "dd", "table", "tr", "th", "td", "ul", "li", "a"),
}


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.source, self.tags, self.attributes, self.text = source, set(), [], ""
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.text += data

    def values(self, name):
        return [value for key, value in self.attributes if key == name]


def report(cases, target, *options):
    run(cases, target, "--html", "out/report.html", *options)
    return Page(Path("out/report.html").read_text("utf-8"))


@pytest.fixture
def regressed():
    """Run with c1 newly failing, c2 failing as before and c4 gone."""
    cases = echoes(5)
    run(cases, recorded(cases, ["c2"]), "--out", "before.json")
    return lambda: (
        cases[:4],
        recorded(cases, ["c1", "c2"]),
        "--baseline",
        "before.json",
        "--threshold",
        0.9,
    )


def test_each_reason_is_also_a_sentence_without_ids_beside_its_cases(regressed):
    gate = run(*regressed()).json["gate"]
    assert len(gate["findings"]) == len(gate["reasons"])
    assert [each["ids"] for each in gate["findings"]] == [["c4"], ["c1"], ["c1"], ["c1", "c2"]]
    assert gate["findings"][1]["summary"] == (
        "Overall fell from 75.0% to 50.0% (3 to 2 of 4), more than the 2 points allowed."
    )


def test_it_has_every_case_once_and_links_the_other_reasons_to_theirs(regressed):
    page = report(*regressed())
    assert "Gate failed: this run lacks 1 case that the baseline has." in page.text
    assert "Not in this run: c4." in page.text
    assert sorted(page.values("id")) == [f"case-{n}" for n in range(1, 5)]
    assert set(page.values("href")) == {"#case-2", "#case-3"}


def test_a_failed_gate_leads_with_its_cases():
    cases = [*echoes(2), *echoes(1, "vital", must_pass=True)]
    text = report(cases, recorded(cases, ["c0", "vital0"])).text
    lead, _, rest = text.partition("The gate's other reasons")
    assert "Gate failed: 1 must-pass case failed.\nThe cases behind it (1)\nfailvital0" in lead
    assert "Other cases that did not pass (1)\nfailc0" in rest


def test_users_text_is_text_everywhere():
    call = {"name": MARKUP, "arguments": {MARKUP: MARKUP}, "error": MARKUP}
    case = dict.fromkeys(("id", "input", "category", "expected_output"), MARKUP) | {
        "history": [{"role": "user", "content": MARKUP}],
        "context": [{"id": MARKUP, "text": MARKUP}],
        "scorers": [{"type": "exact", "name": MARKUP}],
        "metadata": {MARKUP: MARKUP},
        "must_pass": True,
    }
    rows = write("rows.json", [{"id": MARKUP, "output": f"No {MARKUP}", "tool_calls": [call]}])
    options = ("--description", MARKUP, "--owner", MARKUP, "--by", MARKUP, "--trials", 2)
    page = report([case], f"recorded:{rows}", *options)
    assert page.tags <= OWN_TAGS
    assert page.values("href") == ["#case-1"]
    assert not any(word in page.source for word in ("url(", "@import", "\x1b"))
    assert f"No {MARKUP[:-1]}" in page.text


def test_held_out_cases_are_counted_and_never_quoted():
    held = {"split": "holdout", "must_pass": True, "family": "secret0", "metadata": {"p": "secret"}}
    cases = [*echoes(2), *echoes(3, "secret", expected_label="secret label", **held)]
    run(cases[:-1], recorded(cases), "--out", "before.json")
    failing = recorded(cases, ["c0", "secret0"])
    page = report(cases, failing, "--baseline", "before.json", "--by", "p")
    assert "secret" not in page.source
    assert "The totals count 3 held-out cases" in page.text
    assert len(page.values("id")) == 2


def test_a_run_of_the_first_release_has_a_report():
    results = load_results(RELEASED / "0.1.0" / "results.json")
    assert len(Page(html(results)).values("id")) == results.total
