"""Getting every packet out of a file, and through a decoder, whatever damage lies between them."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, TypeAlias

import av
from av.container import InputContainer

Packet: TypeAlias = "av.Packet[Any]"
Decoded: TypeAlias = tuple[Packet, list[av.AudioFrame]]

_MAX_ERRORS_IN_PER_ROW = 1000
_SEEK_STEPS_SECONDS = (0.5, 1, 2, 8, 30)


def decoded_packets(container: InputContainer, stream: av.AudioStream) -> Iterator[Decoded]:
    """Each packet with its frames, of which a damaged one has none."""
    decoder = stream.codec_context
    packets = _past_false_ends if container.format.name == "asf" else _past_errors
    for packet in packets(container, stream):
        try:
            frames = decoder.decode(packet)
        except av.FFmpegError:
            frames = []
            if decoder.name == "aac":  # Damage can leave this decoder silent for good.
                decoder = av.CodecContext.create("aac", "r")
                decoder.extradata = stream.codec_context.extradata
        yield packet, frames


def _past_errors(container: InputContainer, stream: av.AudioStream) -> Iterator[Packet]:
    errors = 0
    while errors < _MAX_ERRORS_IN_PER_ROW:
        try:
            for packet in container.demux(stream):
                errors = 0
                yield packet
            return
        except av.FFmpegError as error:
            if isinstance(error, OSError) and not isinstance(error, PermissionError):
                raise  # The disk failed, not the format. FFmpeg's bare -1 reads as a permission error.
            errors += 1


def _past_false_ends(container: InputContainer, stream: av.AudioStream) -> Iterator[Packet]:
    """A damaged length in a WMA file makes FFmpeg skip to the end. Seeking finds the rest."""
    read_before, reached = -1.0, 0.0
    failed_seeks = 0
    while True:
        for packet in _past_errors(container, stream):
            time = reached if packet.pts is None else float(packet.pts * packet.time_base)
            if packet.size and time > read_before:
                reached, failed_seeks = time, 0
                yield packet
        if failed_seeks == len(_SEEK_STEPS_SECONDS):
            break
        target = round((reached + _SEEK_STEPS_SECONDS[failed_seeks]) * av.time_base)
        if target >= (container.duration or 0):
            break
        read_before, failed_seeks = reached, failed_seeks + 1
        with suppress(av.FFmpegError):
            container.seek(target, backward=False)
    yield av.Packet()  # An empty packet drains the decoder.
