"""The wire formats: Anthropic Messages, OpenAI Responses and Chat Completions, and Gemini generateContent."""

import json
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, NamedTuple

from mock.exchange import Exchange, Json

Event = tuple[str | None, Json | str]
"""The name and data of a server-sent event."""

REASONING_TOKENS = 7


class Said(NamedTuple):
    """A piece of a request's history that the client wrote: a prompt, or a tool's result."""

    text: str
    is_result: bool = False


def text_of(content: Any) -> str:
    if isinstance(content, list):
        return "\n".join(map(text_of, content))
    if isinstance(content, dict):
        return content.get("text") or json.dumps(content)
    return content or ""


def typed(kind: str, **fields: Any) -> Event:
    return kind, {"type": kind, **fields}


class Protocol(ABC):
    """One provider's wire format."""

    has_cache_writes = False

    @abstractmethod
    def history(self, request: Json) -> Iterator[Said]:
        """The prompts and tool results in a request, oldest first."""

    @abstractmethod
    def whole(self, exchange: Exchange) -> Json:
        """The response as one document."""

    @abstractmethod
    def stream(self, exchange: Exchange) -> Iterator[Event]:
        """The response as a stream."""


class Messages(Protocol):
    has_cache_writes = True

    def history(self, request: Json) -> Iterator[Said]:
        for message in request["messages"]:
            if message["role"] != "user":
                continue
            content = message["content"]
            for block in [{"text": content}] if isinstance(content, str) else content:
                is_result = block.get("type") == "tool_result"
                yield Said(text_of(block.get("content") if is_result else block), is_result)

    def whole(self, exchange: Exchange) -> Json:
        step, tokens = exchange.step, exchange.tokens
        content: list[Json] = [{"type": "text", "text": step.text}] if step.text else []
        if step.tool:
            content.append({"type": "tool_use", "id": exchange.call_id, "name": step.tool, "input": step.arguments})
        return {
            "type": "message",
            "id": f"msg_{exchange.number:04}",
            "role": "assistant",
            "model": exchange.model,
            "content": content,
            "stop_reason": "tool_use" if step.tool else "end_turn",
            "usage": {
                "input_tokens": tokens.input,
                "output_tokens": tokens.output,
                "cache_read_input_tokens": tokens.cache_read,
                "cache_creation_input_tokens": tokens.cache_write,
            },
        }

    def stream(self, exchange: Exchange) -> Iterator[Event]:
        message = self.whole(exchange)
        opening = {"content": [], "stop_reason": None, "usage": message["usage"] | {"output_tokens": 1}}
        yield typed("message_start", message=message | opening)
        for index, block in enumerate(message["content"]):
            empty: Json
            if block["type"] == "text":
                empty, delta = {"text": ""}, {"type": "text_delta", "text": block["text"]}
            else:
                empty, delta = {"input": {}}, {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
            yield typed("content_block_start", index=index, content_block=block | empty)
            yield typed("content_block_delta", index=index, delta=delta)
            yield typed("content_block_stop", index=index)
        yield typed("message_delta", delta={"stop_reason": message["stop_reason"]}, usage=message["usage"])
        yield typed("message_stop")


class Responses(Protocol):
    def history(self, request: Json) -> Iterator[Said]:
        for item in request["input"]:
            if item.get("type", "").endswith("_output"):
                yield Said(text_of(item.get("output") or item.get("tools")), True)
            elif item.get("role") == "user" or item.get("type") == "agent_message":
                yield Said(text_of(item["content"]))

    def whole(self, exchange: Exchange) -> Json:
        step, tokens, number = exchange.step, exchange.tokens, exchange.number
        output: list[Json] = []
        if step.text:
            content = [{"type": "output_text", "text": step.text, "annotations": []}]
            output.append({"type": "message", "id": f"msg_{number:04}", "role": "assistant", "content": content})
        if step.tool:
            call = {"id": f"fc_{number:04}", "call_id": exchange.call_id, "name": step.tool}
            if step.namespace:
                call["namespace"] = step.namespace
            if step.tool == "tool_search":
                output.append(call | {"type": "tool_search_call", "execution": "client", "arguments": step.arguments})
            elif isinstance(step.arguments, str):
                output.append(call | {"type": "custom_tool_call", "input": step.arguments})
            else:
                output.append(call | {"type": "function_call", "arguments": json.dumps(step.arguments)})
        return {
            "object": "response",
            "id": f"resp_{number:04}",
            "model": exchange.model,
            "status": "completed",
            "output": output,
            "usage": {
                "input_tokens": tokens.input + tokens.cache_read,
                "input_tokens_details": {"cached_tokens": tokens.cache_read},
                "output_tokens": tokens.output,
                "output_tokens_details": {"reasoning_tokens": REASONING_TOKENS},
                "total_tokens": sum(tokens),
            },
        }

    def stream(self, exchange: Exchange) -> Iterator[Event]:
        response = self.whole(exchange)
        yield typed("response.created", response=response | {"status": "in_progress", "output": [], "usage": None})
        for index, item in enumerate(response["output"]):
            yield typed("response.output_item.added", output_index=index, item=item)
            yield typed("response.output_item.done", output_index=index, item=item)
        yield typed("response.completed", response=response)


class ChatCompletions(Protocol):
    def history(self, request: Json) -> Iterator[Said]:
        for message in request["messages"]:
            if message["role"] in ("user", "tool"):
                yield Said(text_of(message["content"]), message["role"] == "tool")

    def whole(self, exchange: Exchange) -> Json:
        step, tokens = exchange.step, exchange.tokens
        message: Json = {"role": "assistant", "content": step.text or None}
        if step.tool:
            function = {"name": step.tool, "arguments": json.dumps(step.arguments)}
            message["tool_calls"] = [{"index": 0, "id": exchange.call_id, "type": "function", "function": function}]
        return {
            "object": "chat.completion",
            "id": f"chatcmpl-{exchange.number:04}",
            "created": int(time.time()),
            "model": exchange.model,
            "choices": [{"index": 0, "message": message, "finish_reason": "tool_calls" if step.tool else "stop"}],
            "usage": {
                "prompt_tokens": tokens.input + tokens.cache_read,
                "prompt_tokens_details": {"cached_tokens": tokens.cache_read},
                "completion_tokens": tokens.output,
                "completion_tokens_details": {"reasoning_tokens": REASONING_TOKENS},
                "total_tokens": sum(tokens),
            },
        }

    def stream(self, exchange: Exchange) -> Iterator[Event]:
        whole = self.whole(exchange)
        choice = whole["choices"][0]
        chunk = whole | {"object": "chat.completion.chunk", "usage": None}
        calls = choice["message"].pop("tool_calls", None)
        for delta in [choice["message"], *([{"tool_calls": calls}] if calls else [])]:
            yield None, chunk | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
        yield None, chunk | {"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]}
        yield None, chunk | {"choices": [], "usage": whole["usage"]}
        yield None, "[DONE]"


class GenerateContent(Protocol):
    def history(self, request: Json) -> Iterator[Said]:
        for content in request["contents"]:
            if content.get("role") == "user":
                yield from (Said(text_of(part), "functionResponse" in part) for part in content["parts"])

    def whole(self, exchange: Exchange) -> Json:
        step, tokens = exchange.step, exchange.tokens
        parts: list[Json] = [{"text": step.text}] if step.text else []
        if step.tool:
            parts.append({"functionCall": {"name": step.tool, "args": step.arguments}})
        return {
            "responseId": f"response-{exchange.number:04}",
            "modelVersion": exchange.model,
            "candidates": [{"index": 0, "content": {"role": "model", "parts": parts}, "finishReason": "STOP"}],
            "usageMetadata": {
                "promptTokenCount": tokens.input + tokens.cache_read,
                "cachedContentTokenCount": tokens.cache_read,
                "candidatesTokenCount": tokens.output - REASONING_TOKENS,
                "thoughtsTokenCount": REASONING_TOKENS,
                "totalTokenCount": sum(tokens),
            },
        }

    def stream(self, exchange: Exchange) -> Iterator[Event]:
        yield None, self.whole(exchange)


PROTOCOLS: dict[str, Protocol] = {
    "/messages": Messages(),
    "/responses": Responses(),
    "/chat/completions": ChatCompletions(),
    ":generateContent": GenerateContent(),
    ":streamGenerateContent": GenerateContent(),
}
