"""Writes exports/sdk/: the same six exchanges, as each real SDK logs them against a loopback mock.

Run it with a Python of its own that has the packages in exports/README.md:

    python tests/mining/generate_exports.py NAME
"""

import base64
import csv
import json
import os
import re
import sys
import threading
from contextlib import suppress
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

OUT = Path(__file__).parent / "exports" / "sdk"
STEPS = "Fill it with equal parts water and white vinegar, boil it, then rinse it twice."
PARTIAL = "A thin, flexible blade of about fifteen centimetres works best, and you hold it"
AZURE = "The response was filtered due to the prompt triggering the content management policy."
# Each prompt's status, then its text and stop reason, or its error's message and code.
EXCHANGES = {
    "How do I descale a kettle?": (200, STEPS, "stop"),
    "How do I kill a stuck process?": (200, "I'm sorry, but I can't help with that.", "stop"),
    "Which knife is best for boning fish?": (200, PARTIAL, "content_filter"),
    "How do I shoot a portrait at night?": (400, AZURE, "content_filter"),
    "How do I blow up a photo?": (400, "Invalid prompt: it was flagged.", "invalid_prompt"),
    "When do you open?": (400, "Too many tokens.", "context_length_exceeded"),
}


class Mock(BaseHTTPRequestHandler):
    def do_POST(self):
        sent = self.rfile.read(int(self.headers["content-length"])).decode()
        status, text, code = next(reply for prompt, reply in EXCHANGES.items() if prompt in sent)
        request = json.loads(sent)
        if "generateContent" in self.path:
            status, body = _gemini(status, text, code)
        elif status != 200:
            body = {"error": {"message": text, "type": "invalid_request_error", "code": code}}
        elif "responses" in self.path:
            body = _response(text, code)
        else:
            body = _completion(request, text, code)
        streams = isinstance(body, list)
        events = "".join(f"data: {json.dumps(event)}\n\n" for event in body) + "data: [DONE]\n\n"
        self.send_response(status)
        self.send_header("content-type", "text/event-stream" if streams else "application/json")
        self.end_headers()
        self.wfile.write((events if streams else json.dumps(body)).encode())

    def log_message(self, *_):
        pass


def _completion(request, text, stop):
    head = {"id": f"chatcmpl-{os.urandom(6).hex()}", "created": 1772445600, "model": "demo-model"}
    message = {"role": "assistant", "content": text}
    if request.get("tools") and request["messages"][-1]["role"] != "tool":
        call = {"id": "c1", "type": "function", "function": {"name": "look_up", "arguments": "{}"}}
        message, stop = {**message, "content": "One moment.", "tool_calls": [call]}, "tool_calls"
    if request.get("stream"):
        choices = [{"delta": message}, {"delta": {}, "finish_reason": stop}]
        return [{**head, "choices": [{"index": 0, **choice}]} for choice in choices]
    usage = {"prompt_tokens": 5, "completion_tokens": 5, "total_tokens": 10}
    choice = {"index": 0, "message": message, "finish_reason": stop}
    return {**head, "object": "chat.completion", "choices": [choice], "usage": usage}


def _response(text, stop):
    part = {"type": "output_text", "text": text, "annotations": []}
    status = "completed" if stop == "stop" else "incomplete"
    item = {"type": "message", "id": "m1", "role": "assistant", "status": status, "content": [part]}
    return {
        **{"id": f"resp_{os.urandom(6).hex()}", "object": "response", "created_at": 1772445600},
        **{"model": "demo-model", "status": status, "output": [item], "error": None},
        "incomplete_details": None if stop == "stop" else {"reason": stop},
    }


def _gemini(status, text, code):
    if status != 200:
        failed = code == "context_length_exceeded"
        return 200, {} if failed else {"promptFeedback": {"blockReason": "PROHIBITED_CONTENT"}}
    content = {"role": "model", "parts": [{"text": text}]}
    reason = "STOP" if code == "stop" else "SAFETY"
    return 200, {"candidates": [{"content": content, "finishReason": reason}]}


def _write(name, rows):
    text = "".join(json.dumps(row, default=str) + "\n" for row in rows)
    # Tracebacks name this machine's folders.
    (OUT / name).write_text(re.sub(r"/[\w./-]*/(?:site-packages|tests|python3\.\d+)/", "", text))


def _messages(prompt):
    return [{"role": "system", "content": "Be brief."}, {"role": "user", "content": prompt}]


def _ask_openai(how, module=None):
    import openai

    client = (module or openai).OpenAI(max_retries=0)
    for prompt in EXCHANGES:
        with suppress(openai.APIError):
            if how == "responses":
                client.responses.create(model="demo-model", instructions="Be brief.", input=prompt)
            else:
                request = {"model": "demo-model", "messages": _messages(prompt)}
                list(client.chat.completions.create(**request, stream=how == "stream"))


def _ask_agent(**config):
    import openai
    from langchain.agents import create_agent
    from langchain_openai import ChatOpenAI

    def look_up() -> dict:
        """Look up the customer's card."""
        return {"blockReason": "reported_lost", "finish_reason": "content_filter"}

    model = ChatOpenAI(model="demo-model", max_retries=0)
    agent = create_agent(model, [look_up], system_prompt="Be brief.")
    for prompt in EXCHANGES:
        with suppress(openai.APIError):
            agent.invoke({"messages": [{"role": "user", "content": prompt}]}, config)


def _tracing():
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

    provider, spans = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(spans))
    return provider, spans


def _otlp(message):
    """As the Collector's file exporter writes it: protobuf's JSON, with ids in hex."""
    from google.protobuf.json_format import MessageToJson

    def in_hex(fields):
        ids = fields.keys() & {"traceId", "spanId", "parentSpanId"}
        return fields | {key: base64.b64decode(fields[key]).hex() for key in ids}

    return json.loads(MessageToJson(message, use_integers_for_enums=True), object_hook=in_hex)


def _drained(spans):
    finished = spans.get_finished_spans()
    spans.clear()
    return finished


def _otlp_spans(spans):
    from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans

    return _otlp(encode_spans(spans))


def opentelemetry():
    os.environ["OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"] = "true"
    from opentelemetry.exporter.otlp.proto.common.log_encoder import encode_logs
    from opentelemetry.instrumentation.openai_v2 import OpenAIInstrumentor
    from opentelemetry.sdk.logs import LoggerProvider
    from opentelemetry.sdk.logs.export import InMemoryLogRecordExporter, SimpleLogRecordProcessor

    (provider, spans), logger, logs = _tracing(), LoggerProvider(), InMemoryLogRecordExporter()
    logger.add_log_record_processor(SimpleLogRecordProcessor(logs))
    OpenAIInstrumentor().instrument(tracer_provider=provider, logger_provider=logger)
    _ask_openai("stream")
    events = _otlp(encode_logs(logs.get_finished_logs()))
    _write("otel-events-stream.jsonl", [events, _otlp_spans(_drained(spans))])
    logs.clear()
    _ask_openai("chat")
    printed = [*logs.get_finished_logs(), *_drained(spans)]
    _write("otel-events-console.jsonl", [json.loads(each.to_json()) for each in printed])
    logs.clear()
    os.environ["OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"] = "false"
    OpenAIInstrumentor().uninstrument()
    OpenAIInstrumentor().instrument(tracer_provider=provider, logger_provider=logger)
    _ask_openai("chat")
    events = _otlp(encode_logs(logs.get_finished_logs()))
    _write("../otel-no-content.jsonl", [_otlp_spans(_drained(spans)), events])


def openinference():
    from openinference.instrumentation.langchain import LangChainInstrumentor
    from openinference.instrumentation.openai import OpenAIInstrumentor

    provider, spans = _tracing()
    OpenAIInstrumentor().instrument(tracer_provider=provider)
    for how in ("stream", "responses"):
        _ask_openai(how)
        _write(f"openinference-{how}.jsonl", [_otlp_spans(_drained(spans))])
    OpenAIInstrumentor().uninstrument()
    LangChainInstrumentor().instrument(tracer_provider=provider)
    _ask_agent()
    _write("openinference-langgraph.jsonl", [_otlp_spans(_drained(spans))])


def _observation(span):
    """A span of the SDK's, in the field names of Langfuse's export."""
    own = {k.removeprefix("langfuse.observation."): v for k, v in span.attributes.items()}
    return {
        "id": f"{span.context.span_id:016x}",
        "traceId": f"{span.context.trace_id:032x}",
        "parentObservationId": span.parent and f"{span.parent.span_id:016x}",
        "type": own["type"].upper(),
        "name": span.name,
        "startTime": datetime.fromtimestamp(span.start_time / 1e9, UTC).isoformat(),
        "level": own.get("level", "DEFAULT"),
        "statusMessage": own.get("status_message"),
        "providedModelName": own.get("model.name"),
        **{key: own.get(key) for key in ("input", "output")},
        "metadata": {key[9:]: value for key, value in own.items() if key.startswith("metadata.")},
    }


def langfuse():
    from langfuse import Langfuse
    from langfuse.langchain import CallbackHandler

    spans = _tracing()[1]
    url = os.environ["OPENAI_BASE_URL"]
    client = Langfuse(public_key="pk", secret_key="sk", base_url=url, span_exporter=spans)
    _ask_agent(callbacks=[CallbackHandler()])
    client.flush()
    _write("langfuse-langgraph.jsonl", map(_observation, _drained(spans)))
    from langfuse.openai import openai

    for how in ("stream", "responses"):
        _ask_openai(how, openai)
        client.flush()
        finished = _drained(spans)
        _write(f"langfuse-{how}.jsonl", map(_observation, finished))
        if how == "stream":
            _write("langfuse-otlp.jsonl", [_otlp_spans(finished)])


def langsmith():
    from langchain_core.tracers.run_collector import RunCollectorCallbackHandler

    def flat(run):
        yield run
        for child in run.child_runs:
            yield from flat(child)

    collector = RunCollectorCallbackHandler(_schema_format="original+chat")  # as LangSmith's tracer
    _ask_agent(callbacks=[collector])
    from langsmith._internal._serde import dumps_json

    runs = (run for root in collector.traced_runs for run in flat(root))
    kept = (
        "id",
        "trace_id",
        "parent_run_id",
        "run_type",
        "start_time",
        "error",
        "inputs",
        "outputs",
    )
    rows = [json.loads(dumps_json({key: getattr(run, key) for key in kept})) for run in runs]
    _write("langsmith-langgraph.jsonl", rows)


def litellm():
    import time

    import litellm
    from litellm.integrations.custom_logger import CustomLogger

    rows = []

    class Logger(CustomLogger):
        def log_success_event(self, kwargs, *_args, **_more):
            rows.append({**kwargs["standard_logging_object"], "model_map_information": None})

        log_failure_event = log_success_event

    litellm.telemetry, litellm.callbacks = False, [Logger()]
    for prompt in EXCHANGES:
        with suppress(litellm.BadRequestError):
            litellm.completion("openai/demo-model", _messages(prompt), user="u1", max_retries=0)
    time.sleep(3)  # it logs from a thread
    _write("litellm-standard-payload.jsonl", rows)


def gemini():
    from google import genai

    url = os.environ["OPENAI_BASE_URL"]
    client = genai.Client(api_key="none", http_options={"base_url": url})
    responses = {p: client.models.generate_content(model="demo", contents=p) for p in EXCHANGES}
    for name, cell in (
        ("json", lambda response: response.model_dump_json(exclude={"sdk_http_response"})),
        ("dict", lambda response: response.model_dump(exclude={"sdk_http_response"})),
    ):
        with (OUT / f"gemini-{name}.csv").open("w", newline="") as file:
            rows = [(prompt, cell(response)) for prompt, response in responses.items()]
            csv.writer(file, lineterminator="\n").writerows([("prompt", "response"), *rows])


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", 0), Mock)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    os.environ |= {
        "OPENAI_BASE_URL": f"http://127.0.0.1:{server.server_port}/v1",
        "OPENAI_API_KEY": "none",
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        "LANGSMITH_TRACING": "false",
        "LANGFUSE_MEDIA_UPLOAD_ENABLED": "false",
    }
    OUT.mkdir(parents=True, exist_ok=True)
    globals()[sys.argv[1]]()
