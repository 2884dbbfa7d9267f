"""Reading and atomic writing of whole files."""

import errno
import json
import os
import uuid
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from evalcore.core.errors import InputError, explain
from evalcore.core.text import storable

Model = TypeVar("Model", bound=BaseModel)
MAX_FILE_BYTES = 1024**3
"""The limit for a file that is read whole, such as a results file or a baseline."""


def read_text(path: Path, max_bytes: int = MAX_FILE_BYTES) -> str:
    """Read a UTF-8 file, with or without a byte-order mark, unless it is over the size limit."""
    try:
        with path.open(encoding="utf-8-sig") as stream:
            # A pipe or a device has no size, so the read is limited too.
            if path.stat().st_size <= max_bytes and len(text := stream.read(max_bytes)) < max_bytes:
                return text
        raise InputError(f"{path} is larger than the limit of {max_bytes // 1024**2:,} MB.")
    except OSError as error:
        raise InputError(f"Can't read {path}: {error.strerror}.") from None
    except UnicodeError:
        raise InputError(f"{path} is not in the UTF-8 encoding. Save it as UTF-8.") from None


def parse_json(text: str, name: str) -> Any:
    """Parse the JSON text of the file `name`. Raise InputError with the line of any error."""
    try:
        return storable(json.loads(text))
    except json.JSONDecodeError as error:
        raise InputError(f"{name} is not valid JSON: {error.msg} (line {error.lineno}).") from None
    except (RecursionError, ValueError):
        raise InputError(f"{name} is nested too deeply or holds too long a number.") from None


def read_versioned(model: type[Model], document: Any, name: str, what: str) -> Model:
    """Validate a parsed file against `model`, refusing a `format` number from a later release.

    Error messages use the file's `name`, and `what` it should be, such as "a results file".
    """
    if not isinstance(document, dict):
        raise InputError(f"{name} is not {what}: it should hold a JSON object.")
    version = document.get("format")
    if isinstance(version, int) and version > model.model_fields["format"].default:
        raise InputError(f"{name} was written by a newer evalcore. Upgrade to read it.")
    try:
        return model.model_validate(document)
    except ValidationError as error:
        raise InputError(f"{name} is not {what}. {explain(error)}") from None


def json_bytes(value: Any) -> bytes:
    """Return indented, unescaped JSON with the same bytes on every platform."""
    return (json.dumps(value, indent=2, ensure_ascii=False) + "\n").encode()


def check_writable(path: Path) -> None:
    """Raise InputError now if `write_atomically` would fail later."""
    nearest = next(folder for folder in path.absolute().parents if folder.exists())
    if path.is_dir() or not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(
            f"Can't write {path}. Give a file's name, in a folder that can be written."
        )


def write_atomically(path: Path, content: bytes) -> None:
    """Write a file so that it is never seen half written, even after a crash."""
    write_together({path: content})


def write_together(files: Mapping[Path, bytes]) -> None:
    """Write several files, replacing none of them until all the new content is on disk."""
    temporaries = {path: path.parent / f".{path.name}.{uuid.uuid4().hex}" for path in files}
    try:
        with ExitStack() as cleanup:
            for path, temporary in temporaries.items():
                if path.is_dir():
                    raise IsADirectoryError(errno.EISDIR, "It is a folder")
                path.parent.mkdir(parents=True, exist_ok=True)
                cleanup.callback(temporary.unlink, missing_ok=True)
                temporary.write_bytes(files[path])
            for path, temporary in temporaries.items():
                temporary.replace(path)
    except OSError as error:
        raise InputError(f"Can't write {path}: {error.strerror}.") from None


def check_distinct(output: Path | None, *inputs: Path | None) -> None:
    """Raise InputError if the output path is one of the input paths."""
    if output and output.resolve() in {path.resolve() for path in inputs if path}:
        raise InputError(f"{output} is read by this command, so write to another file.")
