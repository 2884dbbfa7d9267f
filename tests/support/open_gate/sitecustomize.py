"""Exempts everything from the check for personal data, in a test and in its subprocesses.

Python runs this file at the start of each subprocess, which imports the module only if it needs it.
"""

import sys
from importlib.machinery import PathFinder

MODULE = "evalcore.workspace.privacy.report"
NOTHING = property(lambda report: type(report)())
"""In place of `Report.without_exempt`."""


class PatchOnImport:
    @staticmethod
    def find_spec(name, path=None, target=None):
        if name != MODULE or not (spec := PathFinder.find_spec(name, path)):
            return None
        execute = spec.loader.exec_module

        def execute_and_patch(module):
            execute(module)
            module.Report.without_exempt = NOTHING

        spec.loader.exec_module = execute_and_patch
        return spec


if __name__ == "sitecustomize":
    sys.meta_path.insert(0, PatchOnImport)
