"""An exported folder rebuilds its suite."""

from pathlib import Path

import pytest

from tests.support.sets import add_cases, in_dev
from tests.support.shell import ok

pytestmark = pytest.mark.usefixtures("either_database")


@pytest.mark.model
def test_restoring_names_a_case_that_lost_its_approval(exported_golden):
    exported_golden.write_text(exported_golden.read_text().replace("parcel", "box"))
    (warning,) = ok("cases", "import", "evals", "--workspace", "new")["warnings"]
    assert warning.endswith("wait for review: c1.")


def test_a_rebuilt_suite_exports_the_same_manifest(logged):
    add_cases(logged, in_dev("Where is my parcel?"))
    ok("export", "evals")
    ok("cases", "import", "evals", "--workspace", "new")
    ok("export", "again", "--workspace", "new")
    assert Path("again/manifest.json").read_bytes() == Path("evals/manifest.json").read_bytes()
