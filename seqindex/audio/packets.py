"""Getting every packet out of a file, and through a decoder, whatever damage lies between them."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, TypeAlias

import av
from av.container import InputContainer

Packet: TypeAlias = "av.Packet[Any]"
Decoded: TypeAlias = tuple[Packet, list[av.AudioFrame]]

_MAX_CONSECUTIVE_ERRORS = 1000
_SEEK_STEPS_SECONDS = (0.5, 1, 2, 8, 30)


def decoded_packets(
    container: InputContainer, stream: av.AudioStream, on_other: Callable[[Packet], object] | None = None
) -> Iterator[Decoded]:
    """Yield each packet of a stream with its frames, and show those of other streams to `on_other`.

    A damaged packet has no frames. An empty packet at the end asks the decoder for what it still holds.
    """
    decoder = stream.codec_context
    packets = _past_false_ends if container.format.name == "asf" else _past_errors
    for packet in packets(container):
        if packet.stream is not stream:
            if on_other and packet.size:
                on_other(packet)
            continue
        try:
            frames = decoder.decode(packet)
        except av.FFmpegError:
            frames = []
            if decoder.name == "aac":  # Damage can leave this decoder silent for good.
                decoder = av.CodecContext.create("aac", "r")
                decoder.extradata = stream.codec_context.extradata
        yield packet, frames


def _past_errors(container: InputContainer) -> Iterator[Packet]:
    """A failing disk raises a plain `OSError`, so every error of FFmpeg's is one of the format."""
    errors = 0
    while errors < _MAX_CONSECUTIVE_ERRORS:
        try:
            for packet in container.demux():
                errors = 0
                yield packet
            return
        except av.FFmpegError:
            errors += 1


def _past_false_ends(container: InputContainer) -> Iterator[Packet]:
    """A damaged length in a WMA file makes FFmpeg skip to the end. Seeking finds the rest.

    A seek empties the decoder, so the empty packets at each end are passed on before it.
    """
    read_before, reached = -1.0, 0.0
    failed_seeks = 0
    while True:
        for packet in _past_errors(container):
            time = reached if packet.pts is None else float(packet.pts * packet.time_base)
            if not packet.size:
                yield packet
            elif time > read_before:
                reached, failed_seeks = time, 0
                yield packet
        if failed_seeks == len(_SEEK_STEPS_SECONDS):
            return
        target = round((reached + _SEEK_STEPS_SECONDS[failed_seeks]) * av.time_base)
        if target >= (container.duration or 0):
            return
        read_before, failed_seeks = reached, failed_seeks + 1
        with suppress(av.FFmpegError):
            container.seek(target, backward=False)
