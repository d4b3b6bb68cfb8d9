"""The routes."""

from http import HTTPStatus
from importlib import metadata
from typing import Annotated, Any

from fastapi import APIRouter, FastAPI, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.requests import ClientDisconnect

from seqindex import SeqindexError, UsageError
from seqindex_tools.report.document import served_page
from seqindex_tools.server import jobs, schema
from seqindex_tools.server.guard import Guard, error_response
from seqindex_tools.server.limits import status_of
from seqindex_tools.server.service import Service
from seqindex_tools.server.streaming import AiringStream

_BINARY = {"schema": {"type": "string", "format": "binary"}}
_FORM = {"schema": {"type": "object", "additionalProperties": _BINARY["schema"]}}
_SOUND_TYPES = {"mp3": "audio/mpeg", "wav": "audio/wav"}
_ERROR = {"application/json": {"schema": schema.Error.model_json_schema()}}
_ERRORS: dict[int | str, dict[str, Any]] = {
    "4XX": {
        "content": _ERROR | {"text/plain": {}},
        "description": "The request is refused, in plain text if it could not be read as HTTP.",
    },
    "5XX": {"content": _ERROR, "description": "The server is busy, or its index cannot be read."},
}

reading, writing = APIRouter(responses=_ERRORS), APIRouter(responses=_ERRORS)


def create_app(service: Service, *, token: str | None, writable: bool) -> FastAPI:
    app = FastAPI(
        title="seqindex",
        version=metadata.version("seqindex"),
        docs_url=None,  # FastAPI's pages about the API load their scripts from another site.
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        exception_handlers=dict.fromkeys([SeqindexError, RequestValidationError, ClientDisconnect], _explain),
    )
    app.add_exception_handler(HTTPStatus.METHOD_NOT_ALLOWED, _list_methods)
    app.state.service = service
    app.include_router(reading)
    if writable:
        app.include_router(writing)
    app.add_middleware(Guard, token=token)
    if token:
        described = app.openapi()
        described["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        described["security"] = [{"token": []}]
    return app


async def _explain(_: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        causes = (f"{'.'.join(map(str, each['loc'][1:2]))}: {each['msg']}" for each in error.errors())
        error = UsageError("; ".join(causes))
    return error_response(status_of(error), str(error))


async def _list_methods(request: Request, _: Exception) -> Response:
    """Name every method of the path. FastAPI would name only those of its first route."""
    path = request.scope["path"]
    allowed = ", ".join(request.app.openapi()["paths"].get(path, ["get"])).upper()
    advice = "; adding and removing need --writable" if (path, allowed) == ("/sources", "GET") else ""
    response = error_response(HTTPStatus.METHOD_NOT_ALLOWED, f"{path} takes {allowed}{advice}")
    response.headers["Allow"] = allowed
    return response


def service_of(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


def _body(*, form: bool = True, required: bool = True) -> dict[str, Any]:
    content = {"application/octet-stream": _BINARY} | ({"multipart/form-data": _FORM} if form else {})
    return {"requestBody": {"required": required, "content": content}}


@reading.get("/", include_in_schema=False)
async def page() -> Response:
    """Give the page on which to search, listen and browse."""
    return Response(served_page(), media_type="text/html")


@reading.post("/find", response_model=schema.MatchesAnswer, openapi_extra=_body())
async def find(request: Request, options: Annotated[schema.FindOptions, Query()]) -> Response:
    """Find every occurrence of the file in the body."""
    return await service_of(request).answer_find(request, **vars(options))


@reading.post("/similar", response_model=schema.MatchesAnswer, openapi_extra=_body(required=False))
async def similar(request: Request, options: Annotated[schema.SimilarOptions, Query()]) -> Response:
    """Find what sounds like the file in the body, or like a span of an indexed source."""
    service = service_of(request)
    if options.source is None:
        if options.start or options.end:
            raise UsageError("start and end choose a span of an indexed source, so they need its name")
        unused = {"source", "start", "end"}
        return await service.answer_upload(jobs.similar, request, **options.model_dump(exclude=unused))
    if int(request.headers.get("content-length", 0)):
        raise UsageError("the query is either a source or the file in the body; give one")
    return await service.answer(jobs.similar_to_span, **options.model_dump(exclude={"name", "together"}))


@reading.post(
    "/monitor",
    response_class=AiringStream,
    responses={200: {"model": schema.AiringRow | schema.EventRow, "description": "One on each line."}},
    openapi_extra=_body(form=False),
)
async def monitor(request: Request, options: Annotated[schema.MonitorOptions, Query()]) -> Response:
    """Report each airing of the indexed clips in the body, which may be a live feed."""
    return AiringStream(service_of(request), vars(options))


@reading.get("/sources", response_model=schema.SourcesAnswer)
async def sources(request: Request, options: Annotated[schema.SourcesOptions, Query()]) -> Response:
    """List a page of the sources, in the order in which they were added."""
    return await service_of(request).answer(jobs.sources, **vars(options))


@reading.get("/info", response_model=schema.InfoAnswer)
async def info(request: Request) -> Response:
    """Show the index's hours, sources, size and settings."""
    return await service_of(request).answer(jobs.info)


@reading.get(
    "/sound",
    response_class=Response,
    responses={200: {"content": dict.fromkeys(_SOUND_TYPES.values(), _BINARY)}},
)
async def sound(request: Request, options: Annotated[schema.SoundOptions, Query()]) -> Response:
    """Give a span of an indexed file as the index heard it, unless the file has changed since."""
    return await service_of(request).answer(jobs.sound, _SOUND_TYPES[options.format], **vars(options))


@writing.post("/sources", response_model=schema.AddAnswer, openapi_extra=_body())
async def add(request: Request, options: Annotated[schema.AddOptions, Query()]) -> Response:
    """Add the file in the body. The index keeps its features, and not its sound."""
    return await service_of(request).answer_upload(jobs.add, request, **vars(options))


@writing.delete("/sources", response_model=schema.SourcesAnswer)
async def remove(request: Request, options: Annotated[schema.OneSource, Query()]) -> Response:
    """Remove one source. Its file is left alone."""
    return await service_of(request).answer(jobs.remove, **vars(options))
