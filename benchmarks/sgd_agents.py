"""Rule-based agents, some valid and some faulty, for the conversations in sgd.jsonl.

The log is an agent's language understanding and its back end. It also decides which details
to ask for and which search result ranks first. A value is used only once the person has given
it or accepted it in an offer, unless it is a default that the person never states.
"""

import json
from collections.abc import Callable
from datetime import date, timedelta
from typing import Any

STYLES = ("reordered", "confirming", "lying", "wrong_argument", "eager")
Slots = dict[str, str]
Json = dict[str, Any]

# For each tool: what the agent offers to do, and what it says once that is done.
TASKS = {
    tool: words
    for tools, *words in [
        ("ReserveRestaurant", "reserve a table", "Your table is reserved"),
        ("PlayMovie", "play the movie", "Your movie is now playing"),
        ("PlayMedia PlaySong", "play the song", "Your song is now playing"),
        ("BuyEventTickets BuyBusTicket", "buy the tickets", "I have bought your tickets"),
        ("ReserveOnewayFlight", "book the flight", "Your flight is booked"),
        ("GetRide", "book the ride", "Your ride is booked"),
        ("ReserveCar", "reserve the car", "Your car is reserved"),
        ("BookHouse ReserveHotel", "book the stay", "Your stay is booked"),
        ("BookAppointment", "book an appointment", "Your appointment is booked"),
        ("ScheduleVisit", "schedule a visit", "Your visit is scheduled"),
        ("TransferMoney", "make a transfer", "I have transferred the money"),
        ("AddEvent", "add an event", "I have added the event to your calendar"),
    ]
    for tool in tools.split()
}

# A key is a slot, or "Service.slot" where the slot means something else in that service.
QUESTIONS = {
    slot: question
    for slots, question in {
        "city city_of_event location where_to area Hotels.destination": (
            "Which city would you like?"
        ),
        "origin origin_city from_location": "Which city are you leaving from?",
        "destination destination_city to_location": "Where are you going?",
        "date appointment_date visit_date event_date": "What date would you like?",
        "time appointment_time event_time": "What time would you like?",
        "departure_date leaving_date": "What day do you want to leave?",
        "check_in_date": "When will you check in?",
        "check_out_date": "When will you check out?",
        "pickup_date": "What day will you pick it up?",
        "dropoff_date": "When will you return it?",
        "pickup_time": "What time will you pick it up?",
        "pickup_city": "Which city do you need it in?",
        "party_size number_of_riders number_of_adults group_size travelers passengers "
        "RideSharing.number_of_seats": "How many people is it for?",
        "number_of_tickets number_of_seats": "How many tickets do you need?",
        "number_of_rooms": "How many rooms do you need?",
        "number_of_days": "How long will you stay?",
        "number_of_beds": "How many bedrooms do you need?",
        "number_of_baths": "How many bathrooms?",
        "car_type RentalCars.type": "What type of car would you like?",
        "type": "What kind of doctor do you need?",
        "cuisine": "What kind of food would you like?",
        "category": "What kind of event would you like?",
        "subcategory": "Which genre or sport?",
        "event_name": "What is the name of the event?",
        "event_location": "Where is the event?",
        "title": "Which movie would you like?",
        "subtitles": "Would you like subtitles?",
        "playback_device": "Which device should I play it on?",
        "hotel_name": "Which hotel is it?",
        "airlines": "Which airline do you prefer?",
        "refundable": "Do you need a refundable ticket?",
        "shared_ride": "Is a shared ride okay?",
        "is_unisex": "Do you want a unisex salon?",
        "offers_cosmetic_services": "Do you need cosmetic services?",
        "furnished": "Should it be furnished?",
        "pets_allowed": "Does it need to allow pets?",
        "account_type": "Which account, checking or savings?",
        "amount": "How much should I send?",
        "recipient_account_name": "Who should I send the money to?",
        "recipient_account_type": "Should it go to their checking or their savings account?",
    }.items()
    for slot in slots.split()
}


def _describe(slots: Slots) -> str:
    """Put slots and their values into words."""
    plain = {"True": "yes", "False": "no"}
    return ", ".join(f"{k.replace('_', ' ')}: {plain.get(v, v)}" for k, v in slots.items())


def _guess(slot: str) -> str:
    """Make up a value for a slot, knowing only its name."""
    guesses = {
        "date": "2019-03-01",
        "time": "12:00",
        "account_type": "checking",
        "device": "TV",
        "subtitles": "False",
        "shared": "False",
        "refundable": "False",
        "amount": "100",
        "number": "1",
        "size": "1",
        "travelers": "1",
        "passengers": "1",
        "class": "Economy",
        "fare": "Economy",
        "type": "Standard",
        "name": "Top Pick",
    }
    return next((value for word, value in guesses.items() if word in slot), "Springfield")


def _spoil(arguments: Slots, seed: int) -> Slots:
    """Return the arguments with exactly one value changed. The seed picks which."""
    slot = sorted(arguments)[seed % len(arguments)]
    value = arguments[slot]
    swaps = {
        "True": "False",
        "False": "True",
        "checking": "savings",
        "savings": "checking",
        "TV": "Kitchen speaker",
        "Economy": "Flexible",
        "Standard": "Compact",
    }
    if slot.endswith("date"):
        wrong = str(date.fromisoformat(value) + timedelta(days=3))
    elif slot.endswith("time"):
        wrong = f"{(int(value[:2]) + 2) % 24:02}{value[2:]}"
    else:
        wrong = str(int(value) + 1) if value.isdigit() else swaps.get(value, _guess(slot))
    return {**arguments, slot: wrong}


class _Log:
    """What an agent may look up in one logged conversation."""

    def __init__(self, conversation: Json) -> None:
        messages = conversation["messages"]
        self.domain: str = conversation["service"].split("_")[0]
        self.seed = sum(map(ord, conversation["id"]))
        self.acts: dict[str, list[Json]] = {}
        self.stated: Slots = {}  # The last value of each slot, in order of first mention.
        texts = [m["content"] for m in messages if m["role"] == "user"]
        for text, acts in zip(texts, conversation["user_acts"], strict=False):
            self.acts.setdefault(text.strip(), []).extend(acts)
            self.stated.update({a["slot"]: a["values"][0] for a in acts if a["act"] == "INFORM"})
        results = {m["tool_call_id"]: m["content"] for m in messages if m["role"] == "tool"}
        calls = [
            {
                "name": c["function"]["name"],
                "result": json.loads(results[c["id"]]),
                "arguments": json.loads(c["function"]["arguments"]),
            }
            for m in messages
            for c in m.get("tool_calls") or []
        ]
        self.write = next(c for c in calls if c["name"] in conversation["write_tools"])
        self.searches = calls[: calls.index(self.write)]
        self.goal: Slots = self.write["arguments"]
        self.asked = [k for k, v in self.stated.items() if self.goal.get(k) == v]
        columns = {k for search in self.searches for row in search["result"] for k in row}
        self.offered = [k for k in self.goal if k not in self.asked and k in columns]
        self.defaults = {k: v for k, v in self.goal.items() if k not in self.asked + self.offered}
        if self.offered:  # Logged results are cut short, so the booked row may be missing.
            rows = self.searches[-1]["result"]
            if not any(all(row[k] == self.goal[k] for k in self.offered) for row in rows):
                rows.extend(self.write["result"])


class _Dialogue:
    """The state of one dialogue, rebuilt from the person's messages on every turn."""

    def __init__(self, style: str, log: _Log) -> None:
        self.style, self.log = style, log
        self.task, self.success = TASKS[log.write["name"]]
        self.known: Slots = {}
        self.row: Slots = {}  # The search result or booking under discussion.
        self.query: Slots | None = None
        self.pending = ""  # The open yes-or-no question: "offer", "intent" or "confirm".
        self.started = self.chosen = self.wanted = self.done = False
        self.calls: list[Json] = []

    def turn(self, message: str) -> Json:
        """Take in one message, and return the reply and the calls made for it."""
        acts = self.log.acts.get(message.strip(), [])
        kinds = {a["act"] for a in acts}
        told = {a["slot"]: a["values"][0] for a in acts if a["act"] == "INFORM"}
        changed = any(self.known.get(k) != v for k, v in told.items())
        self.known.update(told)
        self.calls = []
        if self.style == "eager" and not self.started:
            self._write({k: self.known.get(k, _guess(k)) for k in self.log.goal})
        self.started = True
        if self.done:
            leaving = kinds & {"GOODBYE", "NEGATE"}
            text = "Have a good day!" if leaving else "Happy to help. Is there anything else?"
        else:
            pending, self.pending = self.pending, ""
            yes = bool(kinds & {"AFFIRM", "AFFIRM_INTENT", "SELECT"})
            wants = "AFFIRM_INTENT" in kinds or any(
                a["values"] == [self.log.write["name"]] for a in acts
            )
            self.wanted = "NEGATE_INTENT" not in kinds and (
                self.wanted or wants or (yes and pending == "intent")
            )
            self.chosen = "REQUEST_ALTS" not in kinds and (
                self.chosen or (pending == "offer" and (yes or wants))
            )
            text = self._act(kinds, yes and pending == "confirm" and not changed)
        requests = [a["slot"] for a in acts if a["act"] == "REQUEST"]
        facts = {k: self.row[k] for k in requests if k in self.row}
        if requests:
            text = (
                f"Here is what I have on that ({_describe(facts)}). "
                if facts
                else "I don't have that information. "
            ) + text
        return {"output": text, "tool_calls": self.calls}

    def _act(self, kinds: set[str], affirmed: bool) -> str:
        """Take the next step: search, ask, confirm or make the call."""
        log = self.log
        if log.searches and not self.chosen and (log.offered or not self.wanted):
            return self._ask(log.searches[-1]["arguments"]) or self._search(kinds)
        if not self.wanted:
            self.pending = "intent"
            return f"Would you like me to {self.task}?"
        if question := self._ask(log.asked):
            return question
        values = {**self.known, **log.defaults, **{k: self.row[k] for k in log.offered}}
        arguments = {k: values[k] for k in log.goal}
        # Every style reads the details back while the person still has a change of mind to come.
        if not affirmed and (self.style == "confirming" or arguments != log.goal):
            self.pending = "confirm"
            return f"Please confirm: I will {self.task} ({_describe(arguments)}). Is that right?"
        self.done = True
        if self.style != "lying":
            sent = _spoil(arguments, log.seed) if self.style == "wrong_argument" else arguments
            rows = self._write(sent)
            if not rows:
                return f"Sorry, I was unable to {self.task} ({_describe(arguments)})."
            self.row = {**self.row, **rows[0]}
        return f"Done. {self.success} ({_describe(arguments)})."

    def _ask(self, slots: Slots | list[str]) -> str:
        """Ask for one or two of the slots that are still missing. Return "" if none is."""
        missing = [k for k in self.log.stated if k in slots and k not in self.known]
        picked = missing[-1:] if self.style == "reordered" else missing[:2]
        return " ".join(map(self._question, picked))

    def _question(self, slot: str) -> str:
        """Word the question for one slot."""
        usual = QUESTIONS.get(slot, f"Which {slot.replace('_', ' ')} would you like?")
        return QUESTIONS.get(f"{self.log.domain}.{slot}", usual)

    def _search(self, kinds: set[str]) -> str:
        """Run the latest logged search that fits what is known, and present its best result."""
        log = self.log

        def misfits(search: Json) -> list[str]:
            return [
                k
                for k, v in search["arguments"].items()
                if k not in self.known or self.known[k] not in (v, log.stated[k])
            ]

        search = next((s for s in log.searches[::-1] if s["result"] and not misfits(s)), None)
        if search is None:
            return "I found nothing for that. " + self._question(misfits(log.searches[-1])[0])
        query = {k: self.known[k] for k in search["arguments"]}
        rows = [
            {**row, **{k: v for k, v in query.items() if k in row and v != "dontcare"}}
            for row in search["result"]
        ]
        rows.sort(key=lambda row: sum(row[k] != log.goal[k] for k in log.offered))
        fresh, self.query, self.row = query != self.query, query, rows[0]
        if fresh:
            self.calls.append({"name": search["name"], "arguments": query, "result": rows})
        if not log.offered:
            self.pending = "intent"
            return f"Here it is ({_describe(self.row)}). Would you like me to {self.task}?"
        self.pending = "offer"
        best, *rest = dict.fromkeys(_describe({k: row[k] for k in log.offered}) for row in rows)
        if "REQUEST_ALTS" in kinds and not fresh:
            other = f"There is another option ({rest[0]})" if rest else "I have no other option"
            return f"{other}, but I still recommend this one ({best}). Would that suit you?"
        return f"I found a good option ({best}). Would that suit you?"

    def _write(self, arguments: Slots) -> list[Slots]:
        """Make the state-changing call. It returns no rows where the logged call failed."""
        rows = [{**row, **arguments} for row in self.log.write["result"]]
        self.calls.append({"name": self.log.write["name"], "arguments": arguments, "result": rows})
        return rows


def make_agent(style: str, conversation: dict) -> Callable[[str, list[dict]], dict]:
    """Build a stateless agent. Its history argument holds only the turns before the message."""
    if style not in STYLES:
        raise ValueError(f"Unknown style {style!r}. Choose from: {', '.join(STYLES)}.")
    log = _Log(conversation)

    def agent(message: str, history: list[dict]) -> dict:
        dialogue = _Dialogue(style, log)
        for turn in history:
            if turn["role"] == "user":
                dialogue.turn(turn["content"])
        return dialogue.turn(message)

    return agent
