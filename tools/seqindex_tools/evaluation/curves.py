"""Precision against recall, as a picture."""

import io
from collections.abc import Mapping
from pathlib import Path

from seqindex import UsageError
from seqindex.base.extras import import_extra
from seqindex.base.text import printable
from seqindex_tools.evaluation.scoring import precision_curve
from seqindex_tools.evaluation.trial import Trial
from seqindex_tools.output.replacing import FileKind

_RECALLS = [step / 50 for step in range(51)]
_PLOT = FileKind("a plot", rb"(\x89PNG|%PDF|<\?xml).*Matplotlib")


class Curves:
    """This is created before the measuring, so that a picture that cannot be saved fails at once."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._figure = import_extra("matplotlib.figure", extra="plot").Figure(
            (6.4, 4.2), layout="constrained"
        )
        if path.suffix.lower() not in (".png", ".svg", ".pdf"):
            raise UsageError(f"--plot is {path}; expected a .png, .svg or .pdf file")
        _PLOT.check(path)

    def save(self, trials: Mapping[str, Trial]) -> None:
        axes = self._figure.subplots()
        lines = [axes.plot(_RECALLS, precision_curve(trial.ranked, _RECALLS))[0] for trial in trials.values()]
        axes.set(xlabel="Recall", ylabel="Precision", xlim=(0, 1), ylim=(0, 1.02))
        axes.grid(alpha=0.3)
        for text in axes.legend(lines, list(map(printable, trials))).get_texts():
            text.set_parse_math(False)
        self._figure.savefig(picture := io.BytesIO(), format=self._path.suffix[1:], dpi=110)
        _PLOT.write(self._path, picture.getvalue())
