"""The four model APIs that the apps speak: how each lists tools, carries messages and streams an answer."""

import itertools
import json
from dataclasses import dataclass

_numbers = itertools.count(1)


@dataclass
class ToolCall:
    name: str
    arguments: dict | str  # a string is the input of a free-form tool


def _id(prefix):
    return f"{prefix}_{next(_numbers)}"


def _text_of(content):
    """Content is a string or a list of blocks, and a tool result's block has content of its own."""
    if isinstance(content, list):
        return "\n".join(_text_of(block.get("text") or block.get("content")) for block in content)
    return content or ""


def _json(body):
    return "application/json", json.dumps(body)


def _stream(events, end=""):
    names = [f"event: {event['type']}\n" if "type" in event else "" for event in events]
    frames = [f"{name}data: {json.dumps(event)}\n\n" for name, event in zip(names, events, strict=True)]
    return "text/event-stream", "".join(frames) + end


class Request:
    """One request to the model. `respond` takes a text or a ToolCall, and gives a content type and a body."""

    history = "messages"

    def __init__(self, path, body):
        self.path, self.body = path, body

    @property
    def news(self):
        """The text that follows the model's own last message: a prompt, a tool's result or a wake."""
        unseen = itertools.takewhile(lambda message: not self.is_own(message), reversed(self.body[self.history]))
        return "\n".join(self.text(message) for message in reversed(list(unseen)))

    @property
    def is_aside(self):
        """Apps also ask the model for titles and summaries, which are no part of the chat."""
        return not self.tools

    def is_own(self, message):
        return message.get("role") == "assistant"

    def text(self, message):
        return _text_of(message.get("content"))


class AnthropicMessages(Request):
    @property
    def tools(self):
        return {tool["name"]: tool for tool in self.body.get("tools", [])}

    def respond(self, answer):
        if isinstance(answer, ToolCall):
            block = {"type": "tool_use", "id": _id("toolu"), "name": answer.name, "input": answer.arguments}
            empty, stop = block | {"input": {}}, "tool_use"
            delta = {"type": "input_json_delta", "partial_json": json.dumps(answer.arguments)}
        else:
            block = {"type": "text", "text": answer}
            empty, stop = block | {"text": ""}, "end_turn"
            delta = {"type": "text_delta", "text": answer}
        usage = {"input_tokens": 1, "output_tokens": 1}
        message = {"id": _id("msg"), "type": "message", "role": "assistant", "model": self.body["model"]}
        if not self.body.get("stream"):
            return _json(message | {"content": [block], "stop_reason": stop, "usage": usage})
        return _stream(
            [
                {"type": "message_start", "message": message | {"content": [], "usage": usage}},
                {"type": "content_block_start", "index": 0, "content_block": empty},
                {"type": "content_block_delta", "index": 0, "delta": delta},
                {"type": "content_block_stop", "index": 0},
                {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage},
                {"type": "message_stop"},
            ]
        )


class OpenAIResponses(Request):
    history = "input"

    @property
    def tools(self):
        """Tools may be listed among the messages too, and grouped in namespaces."""
        found = {}
        for holder in [self.body, *self.body["input"]]:
            for tool in holder.get("tools") or []:
                if tool["type"] == "namespace":
                    found |= {each["name"]: each | {"namespace": tool["name"]} for each in tool["tools"]}
                else:
                    found[tool.get("name", tool["type"])] = tool
        return found

    @property
    def is_aside(self):
        """Codex asks for a title with its tools listed, and a format for the answer."""
        return super().is_aside or "format" in (self.body.get("text") or {})

    def is_own(self, message):
        return super().is_own(message) or message.get("type", "").endswith("_call")

    def text(self, message):
        return _text_of(message.get("content") or message.get("output"))

    def respond(self, answer):
        if isinstance(answer, ToolCall):
            item = {"call_id": _id("call"), "name": answer.name, "namespace": self.tools[answer.name].get("namespace")}
            if isinstance(answer.arguments, str):
                item |= {"type": "custom_tool_call", "input": answer.arguments}
            else:
                item |= {"type": "function_call", "arguments": json.dumps(answer.arguments)}
        else:
            content = [{"type": "output_text", "text": answer}]
            item = {"type": "message", "id": _id("msg"), "role": "assistant", "content": content}
        response = {"id": _id("resp")}
        if not self.body.get("stream"):
            return _json(response | {"object": "response", "output": [item]})
        response["usage"] = {"input_tokens": 1, "output_tokens": 1, "total_tokens": 2}
        return _stream(
            [
                {"type": "response.created", "response": response},
                {"type": "response.output_item.done", "item": item},
                {"type": "response.completed", "response": response},
            ]
        )


class OpenAIChat(Request):
    @property
    def tools(self):
        return {tool["function"]["name"]: tool["function"] for tool in self.body.get("tools") or []}

    def respond(self, answer):
        if isinstance(answer, ToolCall):
            function = {"name": answer.name, "arguments": json.dumps(answer.arguments)}
            call = {"index": 0, "id": _id("call"), "type": "function", "function": function}
            message, finish = {"role": "assistant", "content": None, "tool_calls": [call]}, "tool_calls"
        else:
            message, finish = {"role": "assistant", "content": answer}, "stop"
        usage = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
        completion = {"id": _id("chatcmpl"), "created": 1, "model": self.body["model"], "usage": usage}
        choice = {"index": 0, "finish_reason": finish}
        if not self.body.get("stream"):
            return _json(completion | {"object": "chat.completion", "choices": [choice | {"message": message}]})
        chunk = completion | {"object": "chat.completion.chunk", "choices": [choice | {"delta": message}]}
        return _stream([chunk], end="data: [DONE]\n\n")


class GeminiContent(Request):
    history = "contents"

    @property
    def tools(self):
        groups = self.body.get("tools", [])
        return {tool["name"]: tool for group in groups for tool in group.get("functionDeclarations", [])}

    def is_own(self, message):
        return message["role"] == "model"

    def text(self, message):
        texts = []
        for part in message["parts"]:
            texts += part["functionResponse"]["response"].values() if "functionResponse" in part else [part["text"]]
        return "\n".join(map(str, texts))

    def respond(self, answer):
        is_call = isinstance(answer, ToolCall)
        part = {"functionCall": {"name": answer.name, "args": answer.arguments}} if is_call else {"text": answer}
        body = {
            "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
            "usageMetadata": {"promptTokenCount": 1, "candidatesTokenCount": 1, "totalTokenCount": 2},
        }
        return _stream([body]) if self.path.endswith(":streamGenerateContent") else _json(body)


BY_PATH_ENDING = {
    "/messages": AnthropicMessages,
    "/responses": OpenAIResponses,
    "/chat/completions": OpenAIChat,
    ":generateContent": GeminiContent,
    ":streamGenerateContent": GeminiContent,
}
