"""What the workers do. Each function takes the index, and returns the body of the answer."""

from __future__ import annotations

import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from email import message_from_bytes, policy
from http import HTTPStatus
from itertools import chain
from logging import LogRecord, getLogger
from logging.handlers import BufferingHandler
from typing import TYPE_CHECKING, Any, BinaryIO, cast

import numpy as np

from seqindex import Airing, Effort, InputError, UsageError, audio
from seqindex.base.tables import is_table
from seqindex.base.types import SAMPLE_RATE, Samples
from seqindex.base.validation import load_array
from seqindex.broadcast.clock import Clock
from seqindex_tools.output.airings import event_fields
from seqindex_tools.output.rows import json_line
from seqindex_tools.server.limits import SOUND_SECONDS, Refusal
from seqindex_tools.server.worker import open_feed
from seqindex_tools.settings import library_options, read_where, value_by_key

if TYPE_CHECKING:
    from seqindex import Index, Matches, Searchable


@dataclass(frozen=True)
class Upload:
    """The body of a request: one file, or a multipart form of several."""

    name: str
    content_type: str
    body: bytes

    def files(self) -> list[BinaryIO]:
        if not self.content_type.lower().startswith("multipart/"):
            return [_named(self.body, self.name)]
        head = f"Content-Type: {self.content_type}\r\n\r\n".encode()
        parts = message_from_bytes(head + self.body, policy=policy.HTTP).walk()
        files = [
            _named(cast(bytes, part.get_payload(decode=True) or b""), name)
            for part in parts
            if (name := part.get_filename())
        ]
        if not files:
            raise UsageError("the form holds no file; options go in the URL, and files in the body")
        return files


def _named(data: bytes, name: str) -> BinaryIO:
    file = io.BytesIO(data)
    file.name = name
    return file


def _json(value: object) -> bytes:
    return json_line(value).encode()


def warm_up(index: Searchable) -> None:
    """Load what a search needs, so that the first request does not wait for it."""
    index.info()
    if index.is_audio:
        with suppress(InputError, UsageError):  # Some features cannot search for noise.
            index.find(np.random.default_rng(0).normal(size=SAMPLE_RATE), rate=SAMPLE_RATE)


def find(index: Searchable, uploads: list[Upload], *, alignment: bool, **options: Any) -> list[bytes]:
    """Return an answer for each upload."""
    files = [upload.files() for upload in uploads]
    with _warnings() as warnings:
        found = iter(index.find_many(chain.from_iterable(files), workers=1, **library_options(**options)))
    if warnings and len(uploads) > 1:  # Each client must get only its own.
        return [find(index, [upload], alignment=alignment, **options)[0] for upload in uploads]
    return [_matches([(file.name, next(found)) for file in own], alignment, warnings) for own in files]


def similar(index: Searchable, upload: Upload, *, alignment: bool, together: bool, **options: Any) -> bytes:
    files, settings = upload.files(), library_options(**options)
    if together and not index.is_audio:
        raise UsageError("together is for audio, but this index holds arrays")
    queries: list[tuple[str, Any]] = (
        [(files[0].name, files)] if together else [(each.name, each) for each in files]
    )
    with _warnings() as warnings:
        answers = [(name, index.similar(query, **settings)) for name, query in queries]
    return _matches(answers, alignment, warnings)


def similar_to_span(
    index: Searchable, source: str, start: float, end: float | None, *, alignment: bool, **options: Any
) -> bytes:
    name, settings = _indexed_name(index, source), library_options(**options)
    with _warnings() as warnings:
        matches = index.similar(_load_span(index, name, start, end), rate=SAMPLE_RATE, **settings)
    return _matches([(name, matches)], alignment, warnings)


@contextmanager
def _warnings() -> Iterator[list[LogRecord]]:
    """Collect what the library warns of, such as damage in a file, for the client rather than the log."""
    logger, handler = getLogger("seqindex"), BufferingHandler(sys.maxsize)
    logger.addHandler(handler)
    try:
        yield handler.buffer
    finally:
        logger.removeHandler(handler)


def _matches(answers: list[tuple[str, Matches]], alignment: bool, warnings: list[LogRecord]) -> bytes:
    rows = [{"query": name} | each.to_dict(alignment=alignment) for name, found in answers for each in found]
    effort = asdict(sum((found.effort for _, found in answers), Effort()))
    return _json({"matches": rows, "effort": effort, "warnings": [each.getMessage() for each in warnings]})


def monitor(
    index: Searchable, name: str, is_file: bool, *, clock: str | None, events: bool, **options: Any
) -> Iterator[bytes]:
    """Yield a line for each airing in the feed. A file is read whole first, so that its decoder can seek."""
    # The library's own `clock` takes a name for a path, and looks at the files around it.
    start = None if clock is None else Clock(clock, options["timezone"]).start_in_name(name)
    feed = _named(open_feed(name).read(), name) if is_file else open_feed(name)
    with index.follow({name: feed}, **library_options(**options)) as watch:
        for result in watch:
            if start:
                position = result.query_start if isinstance(result, Airing) else result.position
                result = replace(result, time=start.after(position))
            if isinstance(result, Airing):
                yield _json({"query": name} | result.to_dict()) + b"\n"
            elif result.kind == "failed":
                raise InputError(f"{name}: {str(result.cause).removeprefix(f'{name}: ')}")
            elif events:
                yield _json(event_fields(result)) + b"\n"


def sources(
    index: Searchable, *, where: list[str], source: list[str], contains: str, offset: int, limit: int
) -> bytes:
    names, text = {_indexed_name(index, name) for name in source}, contains.casefold()
    found = [
        each
        for each in index.sources(where=read_where(where))
        if text in each.name.casefold() and (not names or each.name in names)
    ]
    return _json({"total": len(found), "sources": [each.to_dict() for each in found[offset:][:limit]]})


def info(index: Searchable) -> bytes:
    return _json(asdict(index.info()))


def sound(index: Searchable, *, source: str, start: float, end: float | None, format: str) -> bytes:
    audio.save(
        file := io.BytesIO(), _load_span(index, _indexed_name(index, source), start, end), format=format
    )
    return file.getvalue()


def _load_span(index: Searchable, name: str, start: float, end: float | None) -> Samples:
    end = start + SOUND_SECONDS if end is None else end
    if not start < end <= start + SOUND_SECONDS:
        raise UsageError(f"the span is {start:g} to {end:g}; expected an end up to {SOUND_SECONDS} s later")
    try:
        [samples] = index.load_spans(name, [(start, end)])
    except InputError as error:
        raise Refusal(HTTPStatus.NOT_FOUND, str(error)) from None
    if not len(samples):
        raise Refusal(HTTPStatus.NOT_FOUND, f"{name} ends before {start:g} s")
    return samples


def _indexed_name(index: Searchable, name: str) -> str:
    """Restore the bytes of a file name that are not UTF-8, which reach us as replacement characters."""
    if "\ufffd" not in name:
        return name
    stand_ins = dict.fromkeys(range(0xDC80, 0xDD00), "\ufffd")
    alike = [each.name for each in index.sources() if each.name.translate(stand_ins) == name]
    return alike[0] if len(alike) == 1 else name


def add(
    index: Searchable,
    upload: Upload,
    *,
    meta: list[str],
    column: list[str],
    track: int | None,
    **options: Any,
) -> bytes:
    """Add an upload as samples or frames, so that its name is never taken for a path."""
    [file, *others] = upload.files()
    if others:
        raise UsageError(f"the form holds {1 + len(others)} files; expected one for each source")
    if not index.is_audio:
        data: Any = file if is_table(file) else load_array(file)
    elif options["rate"] is None:
        data, options["rate"] = audio.decode(file, track=track), SAMPLE_RATE
    else:
        raise UsageError("rate is for arrays and tables: an audio file states its own")
    options |= {"metadata": value_by_key("meta", meta), "columns": column or None}
    return _json(asdict(cast("Index", index).add_array(upload.name, data, **options)))


def remove(index: Searchable, *, source: str) -> bytes:
    """Remove one source by its exact name. The library would also take a folder, and `/` is everything."""
    name = _indexed_name(index, source)
    if all(each.name != name for each in index.sources()):
        raise Refusal(HTTPStatus.NOT_FOUND, f"{name!r} is not in the index")
    return _json({"total": 1, "sources": [each.to_dict() for each in cast("Index", index).remove(name)]})
