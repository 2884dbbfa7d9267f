"""A logged restaurant booking, and rule-based agents that take it. Model-written."""

import json
import re

from evalcore import open_suite

BOOKING = {"name": "Luigi", "time": "19:00"}
SAID = [
    "I would like to book a table.",
    "At the Luigi restaurant.",
    "Make it 19:00 in the evening.",
    "Yes, please.",
    "Thanks, goodbye.",
]
QUESTIONS = {"name": "Which restaurant would you like?", "time": "What time shall I book?"}


def logged_call(name, arguments, result):
    function = {"name": name, "arguments": json.dumps(arguments)}
    call = {"id": name, "type": "function", "function": function}
    return [
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": name, "content": result},
    ]


def _turn(number, reply, *calls):
    return [
        {"role": "user", "content": SAID[number]},
        *calls,
        {"role": "assistant", "content": reply},
    ]


LOG = {
    "id": "booking",
    "messages": [
        *_turn(0, QUESTIONS["name"]),
        *_turn(1, QUESTIONS["time"], *logged_call("get_hours", {"name": "Luigi"}, "Open")),
        *_turn(2, "Shall I book Luigi for 19:00?"),
        *_turn(3, "Your table is booked.", *logged_call("book_table", BOOKING, "Booked")),
        *_turn(4, "Goodbye!"),
    ],
}


def scenario_suite():
    """Open the default suite with the log, and return it with the id of its waiting scenario."""
    suite = open_suite(reviewer="Ann")
    suite.logs.add([LOG], redact=False)
    return suite, suite.cases.cut(suite.logs.get("booking"), whole=True)


def agent(order=("name", "time"), books=BOOKING, cancels_first=False):
    """Return an agent that asks for details in an order, confirms, and makes a booking."""

    def answer(message, history):
        said = " ".join([*(m["content"] for m in history if m["role"] == "user"), message])
        last = history[-1]["content"] if history else ""
        known = {"name": "Luigi" in said, "time": re.search(r"\d\d:\d\d", said)}
        calls = [{"name": "cancel_table", "arguments": {}}] if cancels_first and not history else []
        if missing := [slot for slot in order if not known[slot]]:
            return {"output": QUESTIONS[missing[0]], "tool_calls": calls}
        if last.startswith("Shall I") and message.startswith("Yes"):
            calls = [{"name": "book_table", "arguments": books}] if books else []
            return {"output": "Your table is booked.", "tool_calls": calls}
        is_done = any("is booked" in (each["content"] or "") for each in history)
        return {"output": "Goodbye!" if is_done else "Shall I book that?", "tool_calls": []}

    return answer
