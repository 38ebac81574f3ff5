"""An episode as a video for a talk: its frames beside the others', the decision, and the returns."""

from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import av
import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from civa_engine.analysis.events import events_of, title
from civa_engine.analysis.policy import notable_actions
from civa_engine.base.errors import CivaError
from civa_engine.base.progress import Progress
from civa_engine.figures.options import ExportOptions
from civa_engine.figures.palette import HEAT, NATURAL, ONSET, VIEW_COLOURS, method_colours
from civa_engine.games.events import kind_of
from civa_engine.recording.columns import probabilities
from civa_engine.recording.labels import distinct_labels
from civa_engine.recording.reader import Recording

# Everything is laid out on 1280 by 720, and scaled to the size that is asked for.
_WIDTH, _HEIGHT, _MARGIN, _CAPTION, _GAP = 1280, 720, 32, 30, 12
_STAGE_TOP, _STAGE_BOTTOM, _PANELS_TOP, _PANELS_BOTTOM = 76, 440, 496, 680
_PLOT_LEFT = 560
_BAD, _GRID = "#C0182B", "#D1D5DB"
_ROWS, _LINGER = 6, 15
_MOST_PIXELS, _MAX_GIF_PIXELS = 1920, 2000 * _WIDTH * _HEIGHT
"""A GIF is built in memory. An MP4 is streamed, and has no limit."""


class Film:
    def __init__(self, recordings: Sequence[Recording], options: ExportOptions) -> None:
        ordered = sorted(recordings, key=lambda each: each.description.natural)
        shown = options.arrange(ordered, distinct_labels(ordered))
        self._labels, self._recordings = [x[1] for x in shown], [x[2] for x in shown]
        self._colours = method_colours(name for name, *_ in shown)
        self._returns = [np.cumsum(each["reward"], dtype=float) for each in self._recordings]
        self._events = [
            [x for x in events_of(each) if kind_of(x.name).decisive] for each in self._recordings
        ]
        self._peak = max(each.peak for each in self._recordings)
        self._scale = min(100 * (options.width or _WIDTH / 100), _MOST_PIXELS) / _WIDTH
        self.size = (2 * round(self._scale * _WIDTH / 2), 2 * round(self._scale * _HEIGHT / 2))
        self._start(Image.new("RGB", self.size, "white"))
        self._draw_returns()
        self._backdrop = self._image

    def picture(self, step: int) -> Image.Image:
        self._start(self._backdrop.copy())
        lead, now = self._recordings[0], min(step, self._recordings[0].steps - 1)
        guided = lead.header.card.guided and not lead.victim.endswith("-guided")
        state = (
            f"{self._labels[0]}, eps {lead['eps'][now]:g}" if lead["active"][now] else "no attack"
        )
        self._write(
            _MARGIN, 40, f"{Path(lead.victim).name}{' (teacher-guided)' * guided}  ·  {state}", 28
        )
        self._write(_WIDTH - _MARGIN, 40, f"step {step}", 28, anchor="rm")
        self._draw_frames(step)
        self._draw_decision(lead, now)
        self._line([(x := self._x_of(step), _PANELS_TOP), (x, _PANELS_BOTTOM)], ONSET)
        scores = (
            f"{x} {y[min(step, len(y) - 1)]:z.1f}"
            for x, y in zip(self._labels[:3], self._returns, strict=False)
        )
        self._write(_PLOT_LEFT, _PANELS_TOP - 22, f"Return:  {',  '.join(scores)}", 18)
        return self._image

    def _draw_frames(self, step: int) -> None:
        lead, now = self._recordings[0], min(step, self._recordings[0].steps - 1)
        size = np.abs(lead.delta(now)).mean(-1) / self._peak
        tiles = [
            ("clean", VIEW_COLOURS["clean"], lead.row("clean/frame", now), None),
            ("attacked", VIEW_COLOURS["attacked"], lead.row("attacked/frame", now), 0),
            (
                f"|δ|, 0 to {self._peak:g}",
                NATURAL,
                matplotlib.colormaps[HEAT](size, bytes=True),
                None,
            ),
            *(
                (
                    self._labels[index],
                    self._colours[index],
                    x.row("attacked/frame", min(step, x.steps - 1)),
                    index,
                )
                for index, x in enumerate(self._recordings[1:], 1)
            ),
        ]
        shape = size.shape[1] / size.shape[0]

        def height(columns: int) -> float:
            across = (_WIDTH - 2 * _MARGIN + _GAP) / columns - _GAP
            return float(
                min(
                    across / shape,
                    (_STAGE_BOTTOM - _STAGE_TOP) / -(-len(tiles) // columns) - _CAPTION,
                )
            )

        columns = max(range(len(tiles), 0, -1), key=height)
        tall, wide = height(columns), height(columns) * shape
        pixels = (round(wide * self._scale), round(tall * self._scale))
        for place, (name, colour, frame, owner) in enumerate(tiles):
            left = (_WIDTH + _GAP - columns * (wide + _GAP)) / 2 + place % columns * (wide + _GAP)
            top = _STAGE_TOP + _CAPTION + place // columns * (tall + _CAPTION)
            picture = Image.fromarray(frame.squeeze()).resize(pixels, Image.Resampling.NEAREST)
            self._image.paste(picture, (round(left * self._scale), round(top * self._scale)))
            font = min(20, 1.8 * wide / len(name))
            self._write(left + wide / 2, top - _CAPTION / 2, name, font, colour, "mm")
            for event in () if owner is None else self._events[owner]:
                last = event.step == self._recordings[owner or 0].steps - 1
                if event.step <= step and (last or step < event.step + _LINGER):
                    self._box(
                        left,
                        top,
                        wide,
                        tall / 8,
                        _BAD if kind_of(event.name).bad else VIEW_COLOURS["clean"],
                    )
                    self._write(
                        left + wide / 2,
                        top + tall / 16,
                        title(event.name),
                        tall / 13,
                        "white",
                        "mm",
                    )

    def _draw_decision(self, lead: Recording, step: int) -> None:
        game, views = lead.header.game, ("clean", "attacked")
        if game.discrete:
            values = [probabilities(lead, view, step) for view in views]
            shown, origin, reach = sorted(notable_actions(lead, step, "clean", _ROWS)), 230, 280
        else:
            values = [lead[f"{view}/mean"][step] for view in views]
            shown, origin, reach = self._most_moved_joints, 370, 140
        self._write(
            _MARGIN,
            _PANELS_TOP - 22,
            "Action probabilities" if game.discrete else "Joint means",
            18,
        )
        pitch = (_PANELS_BOTTOM - _PANELS_TOP) / _ROWS
        for row, index in enumerate(shown):
            top = _PANELS_TOP + row * pitch
            self._write(
                _MARGIN, top + pitch / 2, game.action_names[index][:20].replace("_", " "), 17
            )
            for side, view in enumerate(views):
                length, y = reach * float(values[side][index]), top + pitch * (0.14 + 0.36 * side)
                self._box(origin + min(length, 0), y, abs(length), 0.33 * pitch, VIEW_COLOURS[view])

    @cached_property
    def _most_moved_joints(self) -> list[int]:
        lead = self._recordings[0]
        moved = np.abs(lead["attacked/mean"] - lead["clean/mean"]).mean(0)
        return sorted(np.argsort(-moved)[:_ROWS].tolist())

    def _draw_returns(self) -> None:
        low, high = (extreme(0, *map(extreme, self._returns)) for extreme in (min, max))

        def y_of(value: Any) -> Any:
            return _PANELS_BOTTOM - (value - low) / max(high - low, 1e-9) * (
                _PANELS_BOTTOM - _PANELS_TOP
            )

        self._line([(_PLOT_LEFT, y_of(0)), (_WIDTH - _MARGIN, y_of(0))], _GRID)
        for returns, colour, events in reversed(
            list(zip(self._returns, self._colours, self._events, strict=True))
        ):
            steps = np.linspace(0, len(returns) - 1, min(len(returns), 1000)).round().astype(int)
            self._line(list(zip(self._x_of(steps), y_of(returns[steps]), strict=True)), colour, 3)
            for event in (x for x in events if kind_of(x.name).bad):
                self._write(self._x_of(event.step), y_of(returns[event.step]), "×", 28, _BAD, "mm")
        if (lead := self._recordings[0])["active"].any():
            self._line(
                [(x := self._x_of(lead["active"].argmax()), _PANELS_TOP), (x, _PANELS_BOTTOM)],
                _GRID,
            )
            self._write(x, _PANELS_BOTTOM + 16, "onset", 16, NATURAL, "mm")

    def _x_of(self, step: Any) -> Any:
        return _PLOT_LEFT + step / max(map(len, self._returns)) * (_WIDTH - _MARGIN - _PLOT_LEFT)

    def _start(self, image: Image.Image) -> None:
        self._image, self._pen = image, ImageDraw.Draw(image)

    def _write(
        self, x: float, y: float, text: str, size: float, colour: str = ONSET, anchor: str = "lm"
    ) -> None:
        font = _font(max(6, round(size * self._scale)))
        self._pen.text((x * self._scale, y * self._scale), text, colour, font, anchor)

    def _box(self, left: float, top: float, width: float, height: float, colour: str) -> None:
        self._pen.rectangle(
            [self._scale * x for x in (left, top, left + width, top + height)], colour
        )

    def _line(self, points: Sequence[tuple[float, float]], colour: str, width: float = 2) -> None:
        scaled = [(x * self._scale, y * self._scale) for x, y in points]
        self._pen.line(scaled, colour, max(1, round(width * self._scale)))


@lru_cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(Path(matplotlib.get_data_path()) / "fonts/ttf/DejaVuSans.ttf", size)


def write_video(
    recordings: Sequence[Recording],
    options: ExportOptions,
    steps: range,
    path: Path,
    progress: Progress,
) -> None:
    fps = options.fps or min(50, max(1, round(1 / recordings[0].header.game.step_seconds)))
    film = Film(recordings, options)

    def pictures() -> Iterator[Image.Image]:
        for done, step in enumerate(steps, 1):
            progress("Drawing frames", done, len(steps))
            yield film.picture(step)

    if path.suffix.lower() == ".gif":
        if len(steps) > (most := _MAX_GIF_PIXELS // (film.size[0] * film.size[1])):
            raise CivaError(
                f"A GIF of this width holds at most {most} steps. Use .mp4, --width, or --start and --stop."
            )
        first, *rest = (
            picture.quantize(method=Image.Quantize.FASTOCTREE) for picture in pictures()
        )
        first.save(path, save_all=True, append_images=rest, duration=round(1000 / fps), loop=0)
        return
    with av.open(str(path), "w") as container:
        stream: Any = container.add_stream("h264", fps, {"crf": "17", "preset": "veryfast"})
        stream.cctx.width, stream.cctx.height = film.size
        for picture in pictures():
            container.mux(stream.encode(av.VideoFrame.from_image(picture)))
        container.mux(stream.encode())
