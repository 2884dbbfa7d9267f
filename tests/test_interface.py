"""Every command, option, documented Python name and page address of a release is still there."""

import json
import re

import pytest

from tests.support.interface import interface
from tests.support.sets import RELEASED

LISTS = sorted(RELEASED.glob("*.interface.json"))
MANUAL = sorted((RELEASED.parents[1] / "docs").glob("*.md"))


@pytest.fixture(params=LISTS, ids=lambda path: path.name)
def released(request):
    """Load a release's interface, without the Python names that the manual doesn't show."""
    saved = json.loads(request.param.read_bytes())
    shown = {word for page in MANUAL for word in re.findall(r"\w+", page.read_text("utf-8"))}
    names = {name: call for name, call in saved["python"].items() if name.split(".")[-1] in shown}
    assert "evaluate" in names
    return saved | {"python": names}


def breaks(then, now):
    """Name what would stop a call that worked before."""
    if now is None:
        return ["it is gone"]
    if not then:
        return []
    found = [f"{name} is gone" for name in then["named"] if name not in now["named"]]
    found += [f"{name} is now required" for name in now["required"] if name not in then["required"]]
    if now["positional"][: len(then["positional"])] != then["positional"]:
        found.append("its arguments moved")
    return found


@pytest.mark.parametrize("part", ["commands", "python"])
def test_every_released_call_still_works(released, part):
    now = interface()[part]
    found = {name: breaks(then, now.get(name)) for name, then in released[part].items()}
    assert {name: faults for name, faults in found.items() if faults} == {}


def test_every_released_page_keeps_its_address(released):
    assert set(released["pages"]) - set(interface()["pages"]) == set()
