"""The report as JUnit XML: a test suite for each category, and one for the gate."""

import re
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from evalcore.results import Results
from evalcore.text import as_text

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_TAGS = {"fail": "failure", "failed": "failure", "error": "error", "unmeasured": "error"}


def junit(results: Results) -> str:
    root = Element("testsuites", name="evalcore")
    suites = {name: SubElement(root, "testsuite", name=name) for name in results.by_category}
    for result in results.cases:
        test = _test(suites[result.category], result.id, result.status, result.reason)
        test.set("time", f"{(result.latency_ms or 0) / 1000:.3f}")
        SubElement(test, "system-out").text = as_text(result.output)
    if gate := results.gate:
        suite = SubElement(root, "testsuite", name="evalcore gate")
        _test(suite, "gate", gate.outcome, " ".join(gate.reasons))
    for element in (root, *root):
        for attribute, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error")):
            element.set(attribute, str(len(element.findall(f".//{tag}"))))
    indent(root)
    document = _NOT_XML.sub("\ufffd", tostring(root, encoding="unicode"))
    return f'<?xml version="1.0" encoding="utf-8"?>\n{document}\n'


def _test(suite: Element, name: str, outcome: str, reason: str) -> Element:
    test = SubElement(suite, "testcase", name=name, classname=suite.get("name", ""))
    if outcome in _TAGS:
        SubElement(test, _TAGS[outcome], message=reason).text = reason
    return test
