"""The side-by-side view as a video: a row for each recording."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import av
import matplotlib
import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageFont

from civa_engine.base.errors import CivaError
from civa_engine.base.progress import Progress
from civa_engine.figures.options import ExportOptions
from civa_engine.figures.palette import HEAT, NATURAL, ONSET, VIEW_COLOURS
from civa_engine.recording.columns import log_probs
from civa_engine.recording.labels import distinct_labels
from civa_engine.recording.reader import Recording

_SIDE, _GAP, _TEXT = 192, 10, 22
_WIDTH, _ROW = 4 * _SIDE + 5 * _GAP, _SIDE + 2 * _TEXT + _GAP
_MAX_GIF_FRAMES = 2000
"""A GIF is built in memory. An MP4 is streamed, and has no limit."""


class _Row:
    def __init__(self, recording: Recording, label: str, eps: float) -> None:
        self._recording, self._label, self._eps = recording, label, eps
        self._returns = np.cumsum(recording["reward"])
        self._heat = matplotlib.colormaps[HEAT]
        self._font = ImageFont.truetype(
            Path(matplotlib.get_data_path()) / "fonts/ttf/DejaVuSans.ttf", 13
        )

    def draw(self, step: int) -> Image.Image:
        recording, step = self._recording, min(step, self._recording.steps - 1)
        image = Image.new("RGB", (_WIDTH, _ROW), "white")
        pen = ImageDraw.Draw(image)
        victim = Path(recording.settings.victim).name
        if recording.header.card.guided:
            victim += " (teacher-guided)"
        state = (
            f"{self._label}, eps {recording['eps'][step]:g}"
            if recording["active"][step]
            else "no attack"
        )
        pen.text((_GAP, 4), f"{victim}  ·  {state}", ONSET, self._font)
        pen.text(
            (_WIDTH - _GAP, 4),
            f"step {step}  ·  return {self._returns[step]:.1f}",
            ONSET,
            self._font,
            "ra",
        )
        heat = self._heat(np.abs(recording.delta(step)).mean(-1) / self._eps, bytes=True)
        panels = [
            ("clean", VIEW_COLOURS["clean"], recording.row("clean/frame", step).squeeze()),
            ("attacked", VIEW_COLOURS["attacked"], recording.row("attacked/frame", step).squeeze()),
            (f"|δ|, 0 to {self._eps:g}", NATURAL, heat),
        ]
        for index, (title, colour, pixels) in enumerate(panels):
            left = _GAP + index * (_SIDE + _GAP)
            pen.text((left, _TEXT + 3), title, colour, self._font)
            image.paste(
                Image.fromarray(pixels).resize((_SIDE, _SIDE), Image.Resampling.NEAREST),
                (left, 2 * _TEXT),
            )
        self._policy(pen, step, _GAP + 3 * (_SIDE + _GAP))
        return image

    def _policy(self, pen: ImageDraw.ImageDraw, step: int, left: int) -> None:
        recording, game = self._recording, self._recording.header.game
        pen.text(
            (left, _TEXT + 3),
            "action probabilities" if game.discrete else "joint means",
            NATURAL,
            self._font,
        )
        pitch, small = _SIDE / len(game.action_names), self._font.font_variant(size=10)
        origin, reach = (left + 100, _SIDE - 100) if game.discrete else (left + 130, 60)
        for index, name in enumerate(game.action_names):
            pen.text((left, 2 * _TEXT + (index + 0.5) * pitch), name[:17], ONSET, small, "lm")
        for side, view in enumerate(("clean", "attacked")):
            values = (
                np.exp(log_probs(recording[f"{view}/logits"][step]))
                if game.discrete
                else recording[f"{view}/mean"][step]
            )
            for index, value in enumerate(values):
                top = 2 * _TEXT + (index + 0.15 + 0.35 * side) * pitch
                ends = sorted([origin, origin + reach * float(value)])
                pen.rectangle(
                    (ends[0], top, ends[1], top + 0.3 * pitch),
                    ImageColor.getrgb(VIEW_COLOURS[view]),
                )


def pictures(
    recordings: Sequence[Recording], options: ExportOptions, steps: range
) -> Iterator[Image.Image]:
    eps = max(1, *(each["eps"].max() for each in recordings))
    rows = [
        _Row(each, label, eps)
        for _, label, each in options.arrange(recordings, distinct_labels(recordings))
    ]
    for step in steps:
        yield Image.fromarray(np.concatenate([np.asarray(row.draw(step)) for row in rows]))


def write_video(
    recordings: Sequence[Recording],
    options: ExportOptions,
    steps: range,
    path: Path,
    progress: Progress,
) -> None:
    fps = options.fps or min(50, max(1, round(1 / recordings[0].header.game.step_seconds)))

    def counted() -> Iterator[Image.Image]:
        for done, picture in enumerate(pictures(recordings, options, steps), 1):
            progress("Drawing frames", done, len(steps))
            yield picture

    if path.suffix.lower() == ".gif":
        if len(steps) > _MAX_GIF_FRAMES:
            raise CivaError(
                f"A GIF holds at most {_MAX_GIF_FRAMES} steps. Use .mp4, or --start and --stop."
            )
        first, *rest = (picture.quantize(dither=Image.Dither.NONE) for picture in counted())
        first.save(path, save_all=True, append_images=rest, duration=round(1000 / fps), loop=0)
        return
    with av.open(str(path), "w") as container:
        stream: Any = container.add_stream("h264", fps, {"crf": "17", "preset": "veryfast"})
        for index, picture in enumerate(counted()):
            if not index:
                stream.width, stream.height = picture.size
            container.mux(stream.encode(av.VideoFrame.from_image(picture)))
        container.mux(stream.encode())
