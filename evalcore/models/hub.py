"""Model loading from the Hugging Face hub, or from a folder."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from evalcore.core.errors import InputError, remedy
from evalcore.core.text import shorten


@contextmanager
def explain_load_errors(model: str) -> Iterator[None]:
    """Silence the hub's logging, and translate any error in loading a model to an InputError."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    try:
        yield
    except ImportError as error:
        raise InputError(
            f"The model {model} needs the package {error.name}, which is not installed. "
            + remedy(
                terminal="For CI, delete requirements-eval.txt and the workflow, and run "
                "`evalcore init` again. Elsewhere, install evalcore with all its dependencies.",
                app="Install evalcore with all its dependencies.",
            )
        ) from None
    except Exception as error:
        raise InputError(
            f"Can't load the model {model}. Check its name, and that the Hugging Face hub "
            f"can be reached on its first use. ({shorten(str(error), 200)})"
        ) from error


def hub_file(repository: str, name: str, revision: str | None = None) -> str:
    """Return the local path of a file in a hub repository, downloading it on first use."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    cached = try_to_load_from_cache(repository, name, revision=revision)
    return (
        cached if isinstance(cached, str) else hf_hub_download(repository, name, revision=revision)
    )


def check_hub_id(model: str) -> None:
    """Raise InputError unless a model's name is a hub id, and is not also a local path.

    Libraries accept a folder as a name, so names from a browser or an upload must be checked.
    """
    if not re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", model) or Path(model).exists():
        raise InputError("Name an encoder by its id on the Hugging Face hub, such as OWNER/MODEL.")
