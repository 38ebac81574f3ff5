"""Writing tables as Markdown, LaTeX and CSV. Whatever a user named stays plain text in each."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from civa_engine.analysis.policy import action_kl, find_shifts
from civa_engine.analysis.results import Results
from civa_engine.analysis.tables import Column, Row, Table
from civa_engine.recording.reader import Recording

_LATEX = {
    **{sign: "\\" + sign for sign in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "*": "{*}",
    "\n": " ",
}


def cell_text(row: Row, column: Column) -> str:
    found = row.estimates[column.key]
    if column.key == "p" and found.mean < 0.001:
        return "<0.001"
    return found.text(column.digits)


def text_lines(
    table: Table, plain: Callable[[str], str], number: Callable[[str, bool], str]
) -> list[list[str]]:
    header = [plain(title) for title in (*table.heads, *(column.title for column in table.columns))]
    return [header] + [
        [
            *map(plain, row.heads),
            *(number(cell_text(row, x), x.key in row.best) for x in table.columns),
        ]
        for row in table.rows
    ]


def as_markdown(tables: Sequence[Table]) -> str:
    def plain(text: str) -> str:
        return re.sub(r"([\\`*_\[\]<>|&$~#])", r"\\\1", " ".join(text.split()))

    parts = []
    for table in tables:
        header, *rows = text_lines(table, plain, lambda text, best: f"**{text}**" if best else text)
        body = "\n".join(
            f"| {' | '.join(line)} |" for line in [header, ["---"] * len(header), *rows]
        )
        parts += [f"### {plain(table.title)}", body, plain(" ".join(table.notes + table.cautions))]
    return "\n\n".join(parts) + "\n"


def as_latex(tables: Sequence[Table]) -> str:
    def plain(text: str) -> str:
        return "".join(_LATEX.get(sign, sign) for sign in text)

    def number(text: str, best: bool) -> str:
        mean, _, interval = plain(text).replace("-", "$-$").partition(" ")
        mean = rf"\textbf{{{mean}}}" if best else mean
        return rf"\shortstack[r]{{{mean}\\\relax\tiny {interval}}}" if interval else mean

    parts = [r"% Needs \usepackage{booktabs,graphicx}."]
    for table in tables:
        header, *rows = (" & ".join(line) + r" \\" for line in text_lines(table, plain, number))
        parts += [
            r"\begin{table*}\centering",
            rf"\caption{{{plain(table.title)}. {plain(' '.join(table.notes + table.cautions))}}}",
            r"\resizebox{\linewidth}{!}{%",
            rf"\begin{{tabular}}{{l{'r' * (len(table.heads) + len(table.columns) - 1)}}}",
            *(r"\toprule", header, r"\midrule", *rows, r"\bottomrule"),
            r"\end{tabular}}",
            r"\end{table*}",
        ]
    return "\n".join(parts) + "\n"


def table_rows(tables: Sequence[Table]) -> list[dict[str, Any]]:
    rows = []
    for table in tables:
        for row in table.rows:
            entry: dict[str, Any] = {"victim": table.section.victim, "guided": table.section.guided}
            entry |= dict(zip(map(str.lower, table.heads), row.heads, strict=True))
            for key, *_ in table.columns:
                entry |= dict(
                    zip((key, f"{key}_low", f"{key}_high"), row.estimates[key], strict=False)
                )
            rows.append(entry | {"cautions": " ".join(table.cautions)})
    return rows


def episode_rows(results: Results, root: Path) -> list[dict[str, Any]]:
    rows = []
    for episode in results.episodes:
        first = {name: episode.labels[name] for name in ("victim", "attack", "eps", "seed")}
        labels = {
            f"set.{name}" if name in episode.metrics else name: x
            for name, x in episode.labels.items()
        }
        recording = episode.recording and episode.recording.relative_to(root).as_posix()
        machine = {
            name: episode.description.provenance.get(name) for name in ("device", "renderer")
        }
        rows.append(first | labels | episode.metrics | machine | {"recording": recording})
    return rows


def step_rows(recording: Recording, steps: range) -> list[dict[str, Any]]:
    """Return every column but the frames and the wide ones, with the KLs and the shifts."""
    game = recording.header.game
    columns = {
        "action_kl": action_kl(recording),
        "shadow_kl": action_kl(recording, "shadow"),
        "shift": np.isin(np.arange(recording.steps), find_shifts(recording).steps),
    }
    for name, dataset in recording.columns.items():
        if dataset.ndim == 1 and not name.startswith("snapshot/"):
            columns[name] = recording[name]
        elif name.rpartition("/")[2] in ("logits", "mean", "std", "action"):
            columns |= {
                f"{name}/{part}": x
                for part, x in zip(game.action_names, recording[name].T, strict=False)
            }
    return [{"step": step} | {name: x[step] for name, x in columns.items()} for step in steps]
