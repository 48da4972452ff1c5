"""The paths, their refusals and the OpenAPI page."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import msgspec
from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.openapi.utils import get_openapi
from fastapi.responses import RedirectResponse
from fastapi_offline import FastAPIOffline
from pydantic import ValidationError
from starlette.requests import ClientDisconnect

from worthit.errors import InputError
from worthit_flows.serving import answers, bodies
from worthit_flows.serving.champion import Champion, Served
from worthit_flows.serving.examples import example_requests
from worthit_flows.serving.learning import Learning
from worthit_flows.serving.repeating import Repeating


def create_app(
    champion: Champion, learning: Learning, chores: Sequence[Repeating], max_bytes: int
) -> FastAPI:
    app = FastAPIOffline(
        title=champion.reference, redoc_url=None, swagger_ui_parameters={"validatorUrl": None}
    )
    # A model is used by one thread at a time. Feedback has its own, since it waits for the disk.
    models, disk = ThreadPoolExecutor(1), ThreadPoolExecutor(1)

    def record(_: Any, request: bodies.FeedbackRequest) -> dict[str, Any]:
        learning.record(request)
        return {"recorded": True}

    for path, kind, body, answer, respond, thread in (
        ("/predict", None, bodies.PredictRequest, bodies.PredictAnswer, answers.predict, models),
        ("/top", "recommender", bodies.TopRequest, bodies.Lists, answers.top, models),
        ("/rank", "online", bodies.RankRequest, bodies.RankAnswer, answers.rank, models),
        ("/feedback", "online", bodies.FeedbackRequest, bodies.Recorded, record, disk),
    ):
        content = {"application/json": {"schema": body.model_json_schema()}}
        app.post(
            path,
            name=path[1:],
            description=body.__doc__,
            response_model=answer,
            responses={status: {"model": bodies.Refusal} for status in (413, 422)},
            openapi_extra={"requestBody": {"required": True, "content": content}},
        )(_endpoint(champion, kind, body, respond, thread, max_bytes))

    @app.get("/health", response_model=bodies.Health)
    async def health() -> Response:
        """It answers 200 for as long as a model is served."""
        served, problems = champion.served, [chore.problem for chore in chores if chore.problem]
        return _response(served, {"kind": served.model.kind, "problems": problems})

    app.get("/", include_in_schema=False)(lambda: RedirectResponse("docs"))
    app.openapi = lambda: _described(app, champion.served)  # type: ignore[method-assign]
    return app


def _endpoint(
    champion: Champion,
    kind: str | None,
    body: type[bodies.Body],
    respond: Callable[[Any, Any], dict[str, Any]],
    thread: ThreadPoolExecutor,
    max_bytes: int,
) -> Callable[[Request], Awaitable[Response]]:
    def answer(content: bytes) -> Response:
        served = champion.served
        if kind not in (None, served.model.kind):
            raise HTTPException(
                404,
                f"This path is for a model of kind {kind!r}, but {served.located} is {served.model.kind!r}.",
            )
        try:
            return _response(served, respond(served.model, body.model_validate_json(content)))
        except ValidationError as error:
            raise HTTPException(422, _faults(error)) from None
        except InputError as error:
            raise HTTPException(422, str(error)) from None

    async def endpoint(request: Request) -> Response:
        content = await _read(request, max_bytes)
        return await asyncio.get_running_loop().run_in_executor(thread, answer, content)

    return endpoint


async def _read(request: Request, max_bytes: int) -> bytes:
    """Whatever its Content-Type, since curl calls everything a form."""
    content, declared = bytearray(), int(request.headers.get("content-length", 0))
    try:
        async for chunk in request.stream():
            content += chunk
            if max(declared, len(content)) > max_bytes:
                raise HTTPException(
                    413, f"body: it is over the limit of {max_bytes:,} bytes. Send less at a time."
                )
    except ClientDisconnect:
        raise HTTPException(400, "body: it was cut short.") from None
    return bytes(content)


def _response(served: Served, fields: dict[str, Any]) -> Response:
    content = {"model": served.located.name, "version": served.located.version, **fields}
    return Response(msgspec.json.encode(content), media_type="application/json")


def _faults(error: ValidationError) -> str:
    """Without the values, which may be megabytes."""
    return " ".join(
        f"{'.'.join(map(str, fault['loc'])) or 'body':.100}: {fault['msg'].removeprefix('Value error, ')}."
        for fault in error.errors(include_url=False, include_context=False, include_input=False)[:5]
    )


def _described(app: FastAPI, served: Served) -> dict[str, Any]:
    """Only the paths that the served model has, each with a request in its own columns."""
    description = get_openapi(title=app.title, version=str(served.located.version), routes=app.routes)
    paths = {}
    for path, example in example_requests(served.model).items():
        paths[path] = description["paths"][path]
        paths[path]["post"]["requestBody"]["content"]["application/json"]["example"] = example
    return description | {"paths": paths | {"/health": description["paths"]["/health"]}}
