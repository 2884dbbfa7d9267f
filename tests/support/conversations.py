"""An agent's conversation to test with. It is model-written."""

import json

from tests.support.sets import written
from tests.support.shell import ok


def said(text):
    return {"role": "user", "content": text}


def told(text):
    return {"role": "assistant", "content": text}


def called(name, result, **arguments):
    call = {"id": name, "function": {"name": name, "arguments": json.dumps(arguments)}}
    return [
        {"role": "assistant", "content": "", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": name, "content": result},
    ]


RETURN = [
    said("Hello!"),
    told("Hello. How can I help?"),
    said("Where is the lamp of order 7, for Quaxworth?"),
    *called("find_order", "Delivered on Monday", order=7),
    told("It was delivered on Monday."),
    said("It is broken. Please send it back."),
    *called("start_return", "Error: the order is locked", order=7),
    told("I could not start a return."),
    said("Can you send me a voucher instead?"),
    *called("send_voucher", "Sent", amount=20),
    told("I sent a voucher."),
    said("Thanks for your help. Bye!"),
]
"""Five turns: a greeting, a lookup, a call that fails, one that works, and a goodbye."""


def import_chats(**chats):
    """Import each conversation under its id, with a thumbs down."""
    rows = [{"id": name, "messages": chat, "feedback": "negative"} for name, chat in chats.items()]
    return ok("logs", "import", written("chats.json", rows))
