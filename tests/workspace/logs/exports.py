"""One made-up exchange, as each platform exports it."""

import json

ASKED, TOLD, SYSTEM = "Where is my parcel?", "It arrives on Monday.", "Be brief."
SECONDS, ISO = 1769868000, "2026-01-31T14:00:00Z"

CALL = {"id": "c1", "type": "function", "function": {"name": "track", "arguments": "{}"}}
OPENING = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": ASKED}]
CALLING = {"role": "assistant", "content": None, "tool_calls": [CALL]}
WITH_TOOL = [*OPENING, CALLING, {"role": "tool", "tool_call_id": "c1", "content": "in Leeds"}]
ANSWER = {"role": "assistant", "content": TOLD}
BLOCKS = [
    {"role": "user", "content": [{"type": "text", "text": ASKED}]},
    {
        "role": "assistant",
        "content": [{"type": "tool_use", "id": "c1", "name": "track", "input": {}}],
    },
    {
        "role": "user",
        "content": [{"type": "tool_result", "tool_use_id": "c1", "content": "in Leeds"}],
    },
]
MESSAGE = {
    "type": "message",
    "role": "assistant",
    "content": [{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": TOLD}],
}
CLAUDE_REQUEST = {"model": "claude", "max_tokens": 9, "system": SYSTEM, "messages": BLOCKS}


def completion(message):
    return {"model": "m", "created": SECONDS, "choices": [{"message": message}]}


def span(own, parent, attributes, **fields):
    pairs = [{"key": key, "value": {"stringValue": value}} for key, value in attributes.items()]
    ids = {"traceId": "t1", "spanId": own, "parentSpanId": parent}
    return ids | {"startTimeUnixNano": str(SECONDS * 10**9), "attributes": pairs} | fields


def otlp(*spans):
    return {"resourceSpans": [{"scopeSpans": [{"spans": list(spans)}]}]}


def indexed(pattern, messages):
    return {
        f"{pattern.format(number)}.{key}": message[key]
        for number, message in enumerate(messages)
        for key in ("role", "content")
        if message[key]
    }


def parts(messages):
    return json.dumps(
        [
            {"role": m["role"], "parts": [{"type": "text", "content": m["content"] or ""}]}
            for m in messages
        ]
    )


def observation(own, second, asked, told):
    ids = {"id": own, "traceId": "t1", "parentObservationId": None, "type": "GENERATION"}
    twice_encoded = {"input": json.dumps(json.dumps(asked)), "output": json.dumps(told)}
    return ids | {"startTime": f"2026-01-31 14:00:0{second}"} | twice_encoded


def run(own, **fields):
    return {"id": own, "trace_id": "t1", "dotted_order": own} | fields


def litellm(own, request, message):
    fields = {"id": own, "call_type": "acompletion", "startTime": float(SECONDS)}
    return fields | {"messages": request, "response": completion(message)}


def event(name, body):
    values = [{"key": key, "value": {"stringValue": value}} for key, value in body.items()]
    body = {"kvlistValue": {"values": values}}
    return {"traceId": "t1", "spanId": "s1", "eventName": name, "body": body}


def invocation(request, answer):
    fields = {"schemaType": "ModelInvocationLog", "timestamp": ISO, "requestId": "t1"}
    return fields | {"input": {"inputBodyJson": request}, "output": {"outputBodyJson": answer}}


def node(role, *said, **fields):
    return {"author": {"role": role}, "content": {"content_type": "text", "parts": said}} | fields


def tree(*messages):
    """A ChatGPT conversation, with a later branch that the person left."""
    nodes = {str(n): {"parent": str(n - 1), "message": m} for n, m in enumerate(messages)}
    left = {"parent": "0", "message": node("user", "An earlier wording")}
    return {"id": "t1", "current_node": str(len(messages) - 1), "mapping": nodes | {"x": left}}


def candidate(*said, **fields):
    return {"candidates": [{"content": {"role": "model", "parts": list(said)}} | fields]}


def response(*items):
    return {"object": "response", "output": [{"type": "reasoning", "summary": []}, *items]}


REASONING = {"reasoningContent": {"reasoningText": {"text": "Hm."}}}
CONVERSE = [
    {"role": "user", "content": [{"text": ASKED}]},
    {"role": "assistant", "content": [{"toolUse": {"toolUseId": "c1", "name": "track"}}]},
    {"role": "user", "content": [{"toolResult": {"toolUseId": "c1", "content": "in Leeds"}}]},
]
CONTENTS = [
    {"parts": [{"text": ASKED, "function_call": None, "function_response": None}]},
    {"role": "model", "parts": [{"functionCall": {"name": "track"}, "thoughtSignature": "c2ln"}]},
    {
        "role": "user",
        "parts": [{"functionResponse": {"name": "track", "response": {"at": "Leeds"}}}],
    },
    {"role": "tool", "parts": [{"text": "in Leeds"}]},
]
ITEMS = [
    {"type": "custom_tool_call", "call_id": "c1", "name": "track", "input": "7"},
    {"type": "custom_tool_call_output", "call_id": "c1", "output": "in Leeds"},
]
ANSWER_ITEM = ANSWER | {"type": "message", "content": [{"type": "output_text", "text": TOLD}]}
BATCH_REQUEST = {"custom_id": "t1", "url": "/v1/chat/completions", "body": {"messages": WITH_TOOL}}
BATCH_RESULT = {"custom_id": "t1", "response": {"status_code": 200, "body": completion(ANSWER)}}
OLDER = indexed("gen_ai.prompt.{}", WITH_TOOL) | indexed("gen_ai.completion.{}", [ANSWER])
CURRENT = {"gen_ai.input.messages": parts(WITH_TOOL), "gen_ai.output.messages": parts([ANSWER])}
TEMPLATED = [OPENING[0], {"role": "user", "content": f"Use the context. Question: {ASKED}"}]
EVENTS = [
    *(event(f"gen_ai.{m['role']}.message", {"content": m["content"] or ""}) for m in WITH_TOOL),
    event("gen_ai.choice", {"message": TOLD}),
]

EXPORTS = {
    "OpenAI chat": [{"messages": [*WITH_TOOL, ANSWER]}],
    "OpenAI chat: calls": [
        {"request": {"messages": OPENING}, "response": completion(CALLING)},
        {"request": {"messages": WITH_TOOL}, "response": completion(ANSWER)},
    ],
    "OpenAI chat: preferences": [
        {
            "input": {"messages": WITH_TOOL, "tools": []},
            "preferred_output": [ANSWER],
            "non_preferred_output": [ANSWER | {"content": "No idea."}],
        }
    ],
    "OpenAI batch": [BATCH_REQUEST, BATCH_RESULT],
    "Anthropic Messages": [CLAUDE_REQUEST | {"response": MESSAGE}],
    "Anthropic batch": [
        {"custom_id": "t1", "params": CLAUDE_REQUEST},
        {"custom_id": "t1", "result": {"type": "succeeded", "message": MESSAGE}},
    ],
    "Langfuse: observations": [
        observation("o2", 2, WITH_TOOL, ANSWER),
        observation("o1", 0, OPENING, CALLING),
    ],
    "Langfuse: one trace": [
        {
            "trace": {"id": "t1", "timestamp": ISO, "input": {"question": ASKED}, "output": None},
            "observations": [observation("o1", 1, WITH_TOOL, ANSWER)],
        }
    ],
    "LangSmith": [
        run("t1", run_type="chain", start_time=ISO, inputs={"question": ASKED, "lang": "en"}),
        run("r2", run_type="llm", parent_run_id="t1", inputs={"messages": [WITH_TOOL]}),
        run("t1", outputs={"answer": TOLD, "sources": ["a"]}),
    ],
    "OpenTelemetry GenAI": [otlp(span("s1", "s0", CURRENT)), otlp(span("s0", "", {"url": "/"}))],
    "OpenTelemetry GenAI: indexed": [otlp(span("s1", "", OLDER))],
    "OpenTelemetry GenAI: Jaeger": [
        {
            "traceID": "t1",
            "spans": [
                {"traceID": "t1", "tags": [{"key": k, "value": v} for k, v in OLDER.items()]}
            ],
        }
    ],
    "OpenTelemetry GenAI: events": [{"resourceLogs": [{"scopeLogs": [{"logRecords": EVENTS}]}]}],
    "OpenInference": [
        otlp(
            span("s0", "", {"openinference.span.kind": "CHAIN", "input.value": ASKED}),
            span("s1", "s0", {"openinference.span.kind": "TOOL", "output.value": "in Leeds"}),
            span(
                "s2",
                "s0",
                {"openinference.span.kind": "LLM"}
                | indexed("llm.input_messages.{}.message", TEMPLATED)
                | indexed("llm.output_messages.{}.message", [ANSWER]),
            ),
        )
    ],
    "OpenInference: Phoenix table": [
        {
            "span_kind": "LLM",
            "context.trace_id": "t1",
            "attributes.llm.input_messages": str(
                [{"message.role": m["role"], "message.content": m["content"]} for m in WITH_TOOL]
            ),
            "attributes.output.value": TOLD,
        }
    ],
    "LiteLLM": [litellm("a", OPENING, CALLING), litellm("b", WITH_TOOL, ANSWER)],
    "Bedrock": [
        invocation(
            {
                "system": [{"text": SYSTEM}, {"cachePoint": {"type": "default"}}],
                "messages": CONVERSE,
            },
            {"output": {"message": {"role": "assistant", "content": [REASONING, {"text": TOLD}]}}},
        )
    ],
    "Bedrock: InvokeModel": [invocation(CLAUDE_REQUEST, MESSAGE)],
    "Bedrock: batch": [{"recordId": "t1", "modelInput": CLAUDE_REQUEST, "modelOutput": MESSAGE}],
    "ChatGPT": [
        tree(
            node("system", SYSTEM),
            node("user", "Call me Kim", metadata={"is_visually_hidden_from_conversation": True}),
            node("user", ASKED, create_time=float(SECONDS)),
            node("assistant", "{}", recipient="track"),
            node("tool", "in Leeds"),
            node("assistant", TOLD),
            node("assistant", "", content={"content_type": "thoughts", "text": "Hm."}),
        )
    ],
    "Gemini": [
        {"request": {"contents": [OPENING[0], *CONTENTS]}, "response": candidate({"text": TOLD})}
    ],
    "OpenAI Responses": [
        {"request": {"input": [*OPENING, *ITEMS]}, "response": response(ANSWER_ITEM)}
    ],
    "ShareGPT": [
        {
            "system": SYSTEM,
            "conversations": [
                {"from": "human", "value": ASKED},
                {"from": "function_call", "value": '{"name": "track"}'},
                {"from": "observation", "value": "in Leeds"},
                {"from": "gpt", "value": TOLD},
            ],
        }
    ],
}
"""By the format's name, and after a colon the shape."""
