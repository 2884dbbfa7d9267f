"""What a CI job installs to run a golden file: evalcore itself, and pinned requirements."""

import base64
import hashlib
import io
import json
import zipfile
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

import evalcore

DISTRIBUTION = "evalcore-studio"
RUN_NEEDS = "anthropic filelock genai-prices httpx2 jsonschema pydantic pystemmer regex rich typer"
"""What running a golden file imports, unless it uses a model on the machine itself."""


def git_source() -> str | None:
    """Read where pip got this package from (PEP 610), if CI could get it there too."""
    origin = json.loads(metadata.distribution(DISTRIBUTION).read_text("direct_url.json") or "{}")
    if "vcs_info" not in origin or origin["url"].startswith("file:"):
        return None
    return "{vcs}+{url}@{commit_id}".format(url=origin["url"], **origin["vcs_info"])


def wheel_name() -> str:
    return f"{_name_and_version()}-py3-none-any.whl"


def wheel() -> bytes:
    """Pack the installed package as a wheel. The same code always gives the same bytes.

    A build backend can't do this, since the source tree may be gone after the install.
    """
    package, info = Path(evalcore.__file__).parent, f"{_name_and_version()}.dist-info"
    files = {
        path.relative_to(package.parent).as_posix(): path.read_bytes()
        for path in sorted(package.rglob("*"))
        if path.is_file() and {"__pycache__", "_app"}.isdisjoint(path.relative_to(package).parts)
    }
    for name in ("METADATA", "WHEEL", "entry_points.txt"):
        files[f"{info}/{name}"] = (
            metadata.distribution(DISTRIBUTION).read_text(name) or ""
        ).encode()
    record = "".join(f"{name},sha256={_digest(data)},{len(data)}\n" for name, data in files.items())
    files[f"{info}/RECORD"] = f"{record}{info}/RECORD,,\n".encode()
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in files.items():
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def requirements(extra: Iterable[str]) -> str:
    """Pin the packages that a run needs, and all that they need, as they are installed here.

    What torch needs depends on its build, so that is left to the installer.
    """
    pins, waiting = {}, [Requirement(name) for name in (*RUN_NEEDS.split(), *extra)]
    while waiting:
        wanted = waiting.pop()
        installed = metadata.distribution(wanted.name)
        pins[canonicalize_name(wanted.name)] = Version(installed.version).public
        waiting += [
            need
            for need in map(Requirement, installed.requires or ())
            if wanted.name != "torch" and canonicalize_name(need.name) not in pins
            if not need.marker
            or any(need.marker.evaluate({"extra": e}) for e in {"", *wanted.extras})
        ]
    lines = "".join(f"{name}=={version}\n" for name, version in sorted(pins.items()))
    return f"# What evalcore {metadata.version(DISTRIBUTION)} needs to run a golden file.\n{lines}"


def _name_and_version() -> str:
    return f"{DISTRIBUTION.replace('-', '_')}-{metadata.version(DISTRIBUTION)}"


def _digest(data: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
