"""Creating and opening an index, and taking snapshots of it."""

import hashlib
import os
import weakref
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from seqindex.base.types import Model
from seqindex.errors import DamagedIndexError, StoreError, UsageError
from seqindex.features.base import AudioFeatures, Features
from seqindex.features.registry import FEATURES, load_features, shipped_weights
from seqindex.store import folder, layout
from seqindex.store.database import Database, Put, Reading, create_database
from seqindex.store.schema import State
from seqindex.store.snapshot import Revision, Snapshot, tracks_of


class Store:
    """An open index. Threads may share it, and each snapshot sees the last commit of any process."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.database = Database.acquire(path)
        self._release = weakref.finalize(self, self.database.close)
        self._release.atexit = False
        self._revision: Revision | None = None
        try:
            self.header, self.features = self._read_header()
        except BaseException:
            self.close()
            raise
        self.track_numbers = {track.name: number for number, track in enumerate(tracks_of(self.features))}

    @classmethod
    def create(
        cls, path: str | os.PathLike[str], features: str | None = None, *, exist_ok: bool = False
    ) -> "Store":
        """With `exist_ok`, an index that is already there is opened, if it has these features."""
        path = Path(path).absolute()
        if not (exist_ok and _holds_index(path)):
            records = _first_records("default" if features is None else features)
            with folder.explained("create", path):
                path.mkdir(parents=True, exist_ok=True)
                with folder.gate(path):
                    if {child.name for child in path.iterdir()} <= {folder.DRAFT}:
                        create_database(path, records)
                    elif not _holds_index(path):
                        raise StoreError(
                            f"{path} holds other files: choose a new or empty folder for the index"
                        )
                    elif not exist_ok:
                        raise StoreError(f"{path} already holds an index: open it, or choose another folder")
        store = cls(path)
        if features not in (None, store.features.name):
            store.close()
            raise UsageError(
                f"{path} has {store.features.name!r} features, not {features!r}: use another folder for those"
            )
        return store

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> "Store":
        return cls(_existing(path))

    @staticmethod
    def page_faults(path: str | os.PathLike[str]) -> list[str]:
        """What is wrong with LMDB's own pages. It reads no record, so it is safe on any file."""
        with closing(Database.acquire(_existing(path))) as database:
            return database.page_faults()

    def close(self) -> None:
        self._release()
        self._revision = None

    def require_open(self) -> None:
        if not self._release.alive:
            raise StoreError(f"the index {self.path} is closed: open it again")

    @contextmanager
    def snapshot(self) -> Iterator[Snapshot]:
        self.require_open()
        tried = None
        while True:
            with self.database.read() as reading:
                revision = self._revision
                if not (revision and revision.is_current(reading)):
                    if not revision or revision.opening != reading.opening:
                        revision = None
                        self._require_same_header(reading)
                    with folder.explained("read", self.path):
                        revision = Revision.load(reading, self.path, revision)
                    # A writer may have merged a segment away since this transaction began.
                    if revision.record != tried and not all(each.present for each in revision.segments):
                        tried = revision.record
                        continue
                    self._revision = revision
                yield Snapshot(reading, revision, self.features, self.track_numbers)
                return

    def _require_same_header(self, reading: Reading) -> None:
        if layout.unpack(layout.HEADER, reading.get(layout.HEADER)) != self.header:
            raise StoreError(f"another index has been put in {self.path}: open it again")

    def _read_header(self) -> tuple[dict[str, Any], Features]:
        with self.database.read() as reading:
            records = {key: reading.get(key) for key in (layout.HEADER, layout.WEIGHTS)}
        if not layout.intact(layout.HEADER, records[layout.HEADER]):
            raise self._damaged("header")
        header = layout.unpack(layout.HEADER, records[layout.HEADER])
        if header["format"] > layout.FORMAT:
            raise StoreError(
                f"the index {self.path} has format {header['format']}, and this release reads up to "
                f"{layout.FORMAT}: upgrade seqindex"
            )
        if header["features"] not in FEATURES:
            raise StoreError(
                f"the index {self.path} has {header['features']!r} features, which this release does not "
                "know: upgrade seqindex"
            )
        if not layout.intact(layout.WEIGHTS, records[layout.WEIGHTS]):
            raise self._damaged("weights")
        features = load_features(header["features"], layout.unpack(layout.WEIGHTS, records[layout.WEIGHTS]))
        if _settings(features) != header["settings"]:
            raise StoreError(
                f"the index {self.path} was made with other {features.name!r} features than this release "
                "computes: build it again"
            )
        return header, features

    def _damaged(self, record: str) -> DamagedIndexError:
        return DamagedIndexError(
            f"{self.path} is damaged, or not an index: its {record} record is missing or altered; "
            "restore a copy, or build it again"
        )


def _existing(path: str | os.PathLike[str]) -> Path:
    if not _holds_index(absolute := Path(path).absolute()):
        raise StoreError(f"no index at {absolute}: create one with `seqindex add` or `seqindex.create`")
    return absolute


def _holds_index(path: Path) -> bool:
    """Whether there is an index here, or the remains of one."""
    with folder.explained("open", path):
        return any((path / name).exists() for name in (folder.DATA, folder.READERS, folder.WRITER))


def _first_records(name: str) -> list[Put]:
    weights: Model = dict(sorted(shipped_weights(name).items()))
    header = {
        "format": layout.FORMAT,
        "features": name,
        "settings": _settings(load_features(name, weights)),
        "weights": hashlib.sha256(layout.encode(weights)).hexdigest()[:16],
    }
    values = {layout.HEADER: header, layout.WEIGHTS: weights, layout.STATE: State()}
    return [Put(key, layout.pack(key, value)) for key, value in values.items()]


def _settings(features: Features) -> dict[str, Any]:
    return {
        "frame_rate": features.rate if isinstance(features, AudioFeatures) else None,
        "chunk_frames": features.chunk_frames,
        "tracks": {track.name: {"dtype": track.dtype, "step": track.step} for track in tracks_of(features)},
    }
