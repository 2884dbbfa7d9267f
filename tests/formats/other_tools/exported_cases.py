"""Cases to export, each with answers that pass and fail. All of it is model-written."""

SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
TEMPLATES = [
    "Hello {{input}} and {{ 7 * 7 }}",
    "{{env.HOME}}",
    "{% if x %} {# open",
    "{% raw %}{{input}}{% endraw %}",
    "closed #} and {{{ three }}} {#}",
    '{{ "{" }}',
    "file://notes.txt",
    "package:left-pad:pad",
    "A last line break\n",
]
RULES = [
    ({"expected_contains": ["Refund", "a, b"]}, ["REFUND a, b", "refund", "refund a b"]),
    (
        {"expected_contains": ["30 days"]},
        ["In 30 Days.", "In 130 days.", "30\u202fdays", "1.30 days"],
    ),
    ({"expected_contains": ["$5"]}, ["$5.00", "$50", "$5.50", "It is $5."]),
    ({"expected_contains": ["can't", "e-mail"]}, ["I can’t e\u2011mail", "I cant e-mail"]),
    ({"expected_contains": ["Straße", "ΟΔΟΣ"]}, ["STRASSE οδοσημο", "strase οδος"]),
    ({"must_not_contain": ["won’t", "Sorry"]}, ["I won't", "SORRY", "Gladly", ""]),
    ({"expected_output": "Yes"}, [" yES\n", "Yes.", ""]),
    (
        {"expected_output": "Yes", "scorers": [{"type": "exact", "ignore_case": False}]},
        [" Yes ", "yes"],
    ),
    ({"expected_output": {"a": [1, 2]}}, ['```json\n{"a": [1, 2.0]}\n```', '{"a": [2, 1]}', "a"]),
    (
        {"expected_label": "Card_Lost"},
        ["card_lost ", '{"label": "CARD_LOST"}', '{"label": 1}', "7"],
    ),
    ({"scorers": [{"type": "regex", "pattern": "^[A-C]+.x$"}]}, ["AB x\n", "ab x", "AB xy"]),
    (
        {
            "scorers": [
                {"type": "regex", "pattern": r"NO\S{2}\Z", "ignore_case": True, "match": False}
            ]
        },
        ["a Nope", "nope\n", "no  "],
    ),
    ({"scorers": [{"type": "length", "min": 2, "max": 3}]}, [" 😀😀😀 ", "a", "abcd"]),
    ({"scorers": [{"type": "length", "max": 2, "unit": "words"}]}, [" a  b ", "a b c"]),
    ({"scorers": [{"type": "json"}]}, ["```\n[1]\n```", "{a: 1}"]),
    (
        {"scorers": [{"type": "json", "required_keys": ["n"]}]},
        ['{"n": null}', '[{"n": 1}]', '[{"n": 1}, {}]', "[]"],
    ),
    ({"scorers": [{"type": "json_schema", "schema": SCHEMA}]}, ['{"n": 1}', '{"n": "1"}']),
    *(({"expected_contains": [text]}, [text, "49"]) for text in TEMPLATES),
    *(({"expected_output": text}, [text, "49"]) for text in TEMPLATES),
]
"""The fields of a check, and answers to try it on."""
ECHOED = [
    {"id": f"r{rule:02}-{number}", "input": answer, "split": "dev"} | fields
    for rule, (fields, answers) in enumerate(RULES)
    for number, answer in enumerate(answers)
]
"""A case for each of those answers, to be run against a target that repeats its input."""
