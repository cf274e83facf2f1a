"""A model behind HTTP. Nothing that a client sends is logged."""

import json
import threading
from typing import Annotated, Any, Literal

import numpy as np
from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ConfigDict, Field, create_model
from starlette.types import ASGIApp, Message, Receive, Scope, Send

import kinlearn
from kinlearn.core.errors import InputError
from kinlearn.data.frames import from_records
from kinlearn.data.schema import Schema
from kinlearn.data.table import Table
from kinlearn.decisions.classifier import Classifier
from kinlearn.io.results import json_lines
from kinlearn.jobs.answers import label_columns

MAX_BODY_BYTES = 10_000_000
MAX_ROWS = 10_000

_CELL_TYPES = {
    "number": ["number", "string"],
    "date": ["string"],
    "category": ["string", "number", "boolean"],
    "text": ["string"],
}

Share = Annotated[float, Field(ge=0, le=1)]


class _Decision(BaseModel):
    model_config = ConfigDict(extra="forbid")

    optimize: Literal["micro_f1", "macro_f1", "exact_match"] | None = None
    top_k: Annotated[int, Field(ge=1)] | None = None
    threshold: Share | dict[str, Share] | None = None
    min_precision: Annotated[float, Field(gt=0, le=1)] | None = None
    min_recall: dict[str, Annotated[float, Field(gt=0, le=1)]] | None = None


class Answer(BaseModel):
    """One row's labels, likeliest first, and every label's probability."""

    labels: list[str]
    scores: dict[str, float]
    review: bool | None = Field(
        None, description="With min_precision: whether the row is withheld."
    )
    reason: Literal["doubtful", "unfamiliar", ""] | None = None
    candidates: list[str] | None = Field(None, description="A withheld row's likeliest labels.")


class Answers(BaseModel):
    """One answer for each row, in order."""

    answers: list[Answer]


def build_app(model: Classifier, defaults: dict[str, Any]) -> FastAPI:
    """Return the service; `defaults` are decision options that a request may replace."""
    schema = model.columns_.schema_
    described = Field(
        min_length=1, max_length=MAX_ROWS, json_schema_extra={"items": _row_schema(schema)}
    )
    question = create_model("Question", __base__=_Decision, rows=(list[dict[str, Any]], described))
    app = FastAPI(title="kinlearn", version=kinlearn.__version__, redoc_url=None)
    app.add_middleware(_BodyLimit)
    one_at_a_time = threading.Lock()  # each prediction may use every core

    @app.post("/predict", response_model=Answers)
    def predict(asked: question) -> Response:  # type: ignore[valid-type]
        """Give each row its labels."""
        decision = asked.model_dump(exclude={"rows"}, exclude_none=True)  # type: ignore[attr-defined]
        records = asked.rows  # type: ignore[attr-defined]
        rows = schema.read(_checked_table(schema, records))
        with one_at_a_time:
            columns = label_columns(model, rows, defaults | decision, nested=True)
        return Response(
            f'{{"answers": [{", ".join(json_lines(columns))}]}}', media_type="application/json"
        )

    @app.get("/health")
    async def health() -> dict[str, str]:
        """Answer once the model is loaded."""
        return {"status": "ok"}

    @app.exception_handler(InputError)
    async def explain(request: Request, error: InputError) -> Response:
        return _refusal(422, str(error))

    @app.exception_handler(RequestValidationError)
    async def name_the_field(request: Request, error: RequestValidationError) -> Response:
        found = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors()[:5])
        return _refusal(422, "; ".join(found))

    return app


def _checked_table(schema: Schema, records: list[dict[str, Any]]) -> Table:
    """Return the rows as a table. Unlike in a file, an empty cell must be there, as null."""
    table = from_records(records, np.arange(len(records)))
    texts = set(map(table.find, schema.of_kind("text")))
    for name in filter(None, map(table.find, schema.names)):
        for place, record in enumerate(records):
            if name not in record and name.partition(".")[0] not in record:
                raise table.error(
                    f"the field {name!r} is missing; send null if it is empty.", place
                )
            if name in texts and isinstance(record.get(name), list | dict):
                raise table.error(f"the field {name!r} must be a string.", place)
    return table


def _row_schema(schema: Schema) -> dict[str, Any]:
    fields = {
        name: {"type": [*_CELL_TYPES[kind], "null"], "description": kind}
        for name, kind in zip(schema.names, schema.kinds, strict=True)
    }
    for name, known in schema.categories.items():
        fields[name]["examples"] = known[:10]
    return {"type": "object", "properties": fields, "required": schema.names}


def _refusal(status: int, detail: str) -> Response:
    return Response(json.dumps({"detail": detail}), status, media_type="application/json")


class _BodyLimit:
    """Refuses a body past the limit as soon as that shows, whether or not its size was declared."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        cause, size = f"The body is past the limit of {MAX_BODY_BYTES:,} bytes.", 0
        if int(dict(scope.get("headers", ())).get(b"content-length", 0)) > MAX_BODY_BYTES:
            return await _refusal(413, cause)(scope, receive, send)

        async def counted() -> Message:
            nonlocal size
            message = await receive()
            if (size := size + len(message.get("body", b""))) > MAX_BODY_BYTES:
                raise HTTPException(413, cause)
            return message

        return await self.app(scope, counted, send)
