"""A study's `episodes.csv` and its self-contained HTML report."""

import base64
import io
from collections.abc import Iterator
from contextlib import suppress
from importlib.resources import files
from pathlib import Path

import jinja2

from civa_engine.analysis.results import Results
from civa_engine.analysis.rows import episode_rows
from civa_engine.analysis.tables import tables
from civa_engine.base.errors import CivaError
from civa_engine.base.files import as_csv, write_text
from civa_engine.figures import curves
from civa_engine.figures.options import ExportOptions
from civa_engine.figures.style import styled
from civa_engine.victims.card import STAND_IN


def write_report(root: Path) -> Results:
    """Rebuild both from whatever the folder holds."""
    results = Results([root])
    write_text(root / "episodes.csv", as_csv(episode_rows(results.episodes, root)))
    template = jinja2.Template(
        files(__package__).joinpath("report.html").read_text("utf-8"), autoescape=True
    )
    page = template.render(
        name=root.resolve().name,
        results=results,
        tables=tables(results),
        figures=list(_figures(results)) if results.episodes else [],
        stand_in=STAND_IN if any(section.guided for section in results.sections) else "",
    )
    write_text(root / "report.html", page)
    return results


def _figures(results: Results) -> Iterator[tuple[str | None, str]]:
    """Yield a caption and a PNG in base64 for each figure that the study has data for."""
    for draw in (curves.returns, curves.dynamics, curves.budget, curves.spectrum):
        with suppress(CivaError), styled():
            figure, file = draw(results, ExportOptions(width=9)).figure, io.BytesIO()
            figure.savefig(file, format="png", dpi=160)
            yield draw.__doc__, base64.b64encode(file.getvalue()).decode()
