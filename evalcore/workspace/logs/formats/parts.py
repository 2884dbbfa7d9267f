"""Moved to evalcore.formats.vendors."""

from evalcore.formats.vendors.parts import *  # noqa: F403
