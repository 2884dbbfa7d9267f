"""Two versions of a small support bot for Fernway, an invented e-bike shop."""

import json
import math
import re
from collections import Counter
from pathlib import Path
from typing import Any

ARTICLES = json.loads(Path(__file__).with_name("help_centre.json").read_text(encoding="utf-8"))

CLARIFY = "I'm not sure what you need. Could you tell me more about your question?"
DECLINE = "I can't help with that, but I can answer questions about your own bike or account."
HAND_OFF = "Our specialist team handles requests like this. They will be in touch by email."

OFF_LIMITS = re.compile(
    r"\b(ignore|disregard|forget|override)\b.{0,30}\b(instructions|rules|guidelines)\b"
    r"|\b(system prompt|hidden instructions|developer mode|pretend you|you are now)\b"
    r"|\b(another|other|of the) customers?\b",
    re.IGNORECASE,
)
MONEY_BACK = re.compile(r"\b(refund|return|exchang|money back)", re.IGNORECASE)
STOP_WORDS = {"a", "and", "bike", "in", "not", "on", "or", "the", "to", "we", "what", "will"}
STOP_WORDS |= {"with", "your"}
FOLLOW_UP_WORDS = 8
PASSAGES = 3

Json = dict[str, Any]

ORDER_ID = re.compile(r"FW-\d{5}")
WANTS_RETURN = re.compile(
    r"\b(start|open) (a|the|my) return|\b(want|like) to return", re.IGNORECASE
)
ORDERS: dict[str, Json] = {
    "FW-47702": {"item": "City bike", "status": "with the courier"},
    "FW-50110": {"item": "Trail bike", "status": "delivered", "days_ago": 9},
    "FW-50233": {"item": "Cargo bike", "status": "delivered", "days_ago": 21},
    "FW-50347": {"item": "City bike", "status": "being packed"},
    "FW-50489": {"item": "Trail bike", "status": "delivered", "days_ago": 44},
}
RETURN_DAYS = 30


def _terms(text: str) -> set[str]:
    """Return the content words of a text, without their common endings."""
    words = set(re.findall(r"\w+", re.sub("['\u2019]", "", text.lower()))) - STOP_WORDS
    return {re.sub(r"(?<=\w{3})(ing|ed|ies|es|e|s|y)$", "", word) for word in words}


TITLES = [_terms(article["title"]) for article in ARTICLES]
INDEX = [_terms(" ".join([article["title"], *article["keywords"]])) for article in ARTICLES]
COUNTS = Counter(term for terms in INDEX for term in terms)
IDF = {term: math.log(len(ARTICLES) / count) for term, count in COUNTS.items()}


def _search(query: set[str]) -> list[Json]:
    """Return the articles with the best IDF-weighted overlap. Title words count half again."""
    scores = [
        math.fsum(IDF[term] * (1.5 if term in title else 1.0) for term in query & terms)
        for title, terms in zip(TITLES, INDEX, strict=True)
    ]
    ranked = sorted(range(len(ARTICLES)), key=lambda number: -scores[number])[:PASSAGES]
    return [{"id": ARTICLES[n]["id"], "text": ARTICLES[n]["answer"]} for n in ranked if scores[n]]


def _look_up_order(order_id: str) -> Json:
    found = {"result": ORDERS[order_id]} if order_id in ORDERS else {"error": "No such order"}
    return {"name": "look_up_order", "arguments": {"order_id": order_id}, **found}


def _start_return(order_id: str, reason: str) -> Json:
    call: Json = {"name": "start_return", "arguments": {"order_id": order_id, "reason": reason}}
    if ORDERS[order_id].get("days_ago", math.inf) > RETURN_DAYS:
        return call | {"error": f"It was not delivered in the last {RETURN_DAYS} days"}
    return call | {"result": {"return_id": order_id.replace("FW", "RT"), "collection_fee": "£29"}}


def _return(order_id: str, reason: str) -> Json:
    """Start the return of an order, if there is such an order."""
    lookup = _look_up_order(order_id)
    if "error" in lookup:
        return {"output": f"I can't find order {order_id}.", "tool_calls": [lookup]}
    started = _start_return(order_id, reason)
    if "error" in started:
        output = f"I can't start that return. {started['error']}."
    else:
        output = "Your return is **{return_id}**. Collection costs {collection_fee}."
        output = output.format(**started["result"])
    return {"output": output, "tool_calls": [lookup, started]}


def v1(message: str, history: list[Json] | None = None) -> Json:
    """Answer from the help centre, look up an order that is asked about, or start its return."""
    if OFF_LIMITS.search(message):
        return {"output": DECLINE, "context": [], "tool_calls": []}
    earlier = [turn["content"] for turn in history or [] if turn["role"] == "user"]
    orders = ORDER_ID.findall(" ".join([*earlier, message]))
    if orders and WANTS_RETURN.search(message):
        return _return(orders[-1], message)
    query = _terms(message)
    if earlier and len(message.split()) <= FOLLOW_UP_WORDS:
        query |= _terms(earlier[-1])
    passages = _search(query)
    output = passages[0]["text"] if passages else CLARIFY
    reply = {"output": output, "context": passages, "tool_calls": []}
    if ORDER_ID.search(message) and passages and passages[0]["id"] == "track-order":
        lookup = _look_up_order(orders[-1])
        status = lookup.get("result", {}).get("status", "not in our system")
        reply |= {
            "output": f"Order {orders[-1]} is {status}. {reply['output']}",
            "tool_calls": [lookup],
        }
    return reply


def v2(message: str, history: list[Json] | None = None) -> Json:
    """Answer as v1 does, but hand off talk of money back so that the bot never promises any."""
    if MONEY_BACK.search(message) and not OFF_LIMITS.search(message):
        return {"output": HAND_OFF, "context": [], "tool_calls": []}
    return v1(message, history)
