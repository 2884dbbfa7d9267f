"""The one decoder of model vendors' messages, used by logs, targets, chat models and case import.

`parts` decodes a message's content, and the other modules build on it: `chats` decodes whole
conversations, `replies` one reply with its finish reason, and `streams` a streamed reply.

A log's identity is a hash of what `chats` and `parts` return for it. If their result changes for
input that they already read, importing the same file again adds duplicates.
"""
