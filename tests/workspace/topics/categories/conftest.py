import pytest

from tests.support.shell import ok
from tests.support.shop import import_messages, list_file


@pytest.fixture
def shop(suite):
    """The shop's logs and topics, filed under a list that lacks the logins."""
    import_messages()
    ok("topics", "build")
    ok("categories", "import", list_file())
    return suite
