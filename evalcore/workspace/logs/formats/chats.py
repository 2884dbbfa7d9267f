"""Moved to evalcore.formats.vendors."""

from evalcore.formats.vendors.chats import *  # noqa: F403
from evalcore.formats.vendors.replies import error_in  # noqa: F401
