"""Listing the sources of an index, and summing it up."""

from seqindex.reports import Info, Source
from seqindex.store import encoding, folder
from seqindex.store.metadata import Metadata, parse_filter
from seqindex.store.store import Store, weights_digest


def sources(store: Store, where: Metadata | None = None) -> list[Source]:
    with store.snapshot() as snapshot:
        entries, lengths = snapshot.entries(), snapshot.select(parse_filter(where))
    return [entries[id].source for id in lengths.nonzero()[0].tolist()]


def info(store: Store) -> Info:
    with store.snapshot() as snapshot:
        entries, state = snapshot.entries().values(), snapshot.commit.state
        header = snapshot.record(encoding.HEADER)
    tracks = {
        name: {**track, "dims": state.dims.get(name)} for name, track in header["settings"]["tracks"].items()
    }
    return Info(
        path=str(store.path),
        format=header["format"],
        features=header["features"],
        weights=weights_digest(store.features),
        sources=len(entries),
        hours=sum(entry.duration for entry in entries if entry.rate) / 3600,
        frames=sum(entry.frames for entry in entries),
        bytes=folder.size(store.path),
        settings={
            "options": dict(store.features.options),
            "version": store.features.version,
            **header["settings"],
            "tracks": tracks,
            "fit": state.fit,
            "segments": len(state.segments),
        },
    )
