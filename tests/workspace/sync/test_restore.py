"""An exported folder rebuilds its suite."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from evalcore.formats.tables.table import Table
from evalcore.workspace.sync.restore import restore_export
from tests.support.sets import RELEASED, add_cases, exported, in_dev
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


@pytest.mark.model
def test_with_login_a_restore_puts_only_the_signed_in_person_on_the_record(suite):
    folder = shutil.copytree(RELEASED / "0.2.0" / "evals", "evals")
    given = json.loads(Path(folder, "manifest.json").read_bytes())
    assert given["ledger"]["audits"]
    assert given["criteria"]
    signed_in = replace(suite, signed_in="kim@example.com")
    report = restore_export(signed_in, Table(Path(folder)), "kim@example.com")
    assert "recorded under yours" in report.warnings[-1]
    ok("export", "again")
    manifest = json.loads(Path("again/manifest.json").read_bytes())
    approvals = [*manifest["ledger"]["cases"].values(), *manifest["criteria"]]
    assert {each["approved_by"] for each in approvals} == {"kim@example.com"}
    assert manifest["ledger"]["audits"] == []
    assert exported("again") == exported(folder)
    for name, approval in manifest["ledger"]["cases"].items():
        assert approval["verified_at"] == given["ledger"]["cases"][name]["verified_at"]
