"""A small shop's messages by intent, for tests of categories. All of it is model-written."""

import csv
from pathlib import Path

from tests.support.shell import ok

THINGS = ["lamp", "kettle", "blender", "rug", "toaster", "mirror"]
WORDINGS = {
    "CANCEL": ["Please cancel my order for the {}", "I changed my mind, cancel the {} order"],
    "TRACK": ["Where is the parcel with my {}?", "When will my {} be delivered to me?"],
    "REFUND": ["I want my money back for the {}", "When do I get the refund for my {}?"],
}
LOGINS = [
    "I forgot my password",
    "How do I reset my password?",
    "My password does not work any more",
    "I can't log in to my account",
    "The login page rejects my password",
    "Help me sign in, I lost my password",
    "My account is locked after a wrong password",
    "Send me a link to reset my password",
    "How can I change my account password?",
]
EXAMPLES = {
    "CANCEL": ["Cancel my order", "I need to cancel an order", "Stop my order, I don't want it"],
    "TRACK": ["Where is my parcel?", "When will it be delivered?", "Track my delivery"],
    "REFUND": ["I want a refund", "Give me my money back", "When will I get my refund?"],
}


def messages():
    """Each message with its intent, by an id such as TRACK-3."""
    said = {
        intent: [wording.format(thing) for wording in wordings for thing in THINGS]
        for intent, wordings in WORDINGS.items()
    }
    return {
        f"{intent}-{number}": (text, intent)
        for intent, texts in (said | {"LOGIN": LOGINS}).items()
        for number, text in enumerate(texts)
    }


def sheet(name, *rows):
    with Path(name).open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)
    return Path(name)


def import_messages(*options):
    rows = [
        (name, text, intent, "pro" if name == "TRACK-3" else "free", f"u-{name}")
        for name, (text, intent) in messages().items()
    ]
    header = "id", "text", "intent", "plan", "user"
    return ok("logs", "import", sheet("shop.csv", header, *rows), *options)


def list_file():
    rows = [(name, text) for name, texts in EXAMPLES.items() for text in texts]
    return sheet("categories.csv", ("category", "example"), *rows)


def label(*options, **categories):
    """Label logs, whose ids are written with an underscore."""
    rows = [(name.replace("_", "-"), category) for name, category in categories.items()]
    path = sheet("labels.csv", ("id", "category"), *rows)
    return ok("categories", "label", path, "--reviewer", "kim", *options)


def filed(prefix=""):
    """The category of each log whose id starts so."""
    logs = ok("logs", "list")
    return {log["id"]: log["category"] for log in logs if log["id"].startswith(prefix)}
