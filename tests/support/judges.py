"""Reading the requests that a loopback judge is sent."""

import re


def section(call, name):
    """One part of a judge's material, or None if it was not sent."""
    found = re.search(rf"<{name}-(\w+)>\n(.*)\n</{name}-\1>", call.prompt, re.DOTALL)
    return found and found[2]


def verdict(passes):
    return {"reason": "As read.", "verdict": "pass" if passes else "fail"}
