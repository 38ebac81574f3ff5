"""Writing tables as Markdown, LaTeX and CSV. Whatever a user named stays plain text in each."""

import re
from collections.abc import Sequence

from civa_engine.analysis.tables import Table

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


def as_markdown(tables: Sequence[Table]) -> str:
    def plain(text: str) -> str:
        return re.sub(r"([\\`*_\[\]<>|&$~#])", r"\\\1", " ".join(text.split()))

    parts = []
    for table in tables:
        header, *rows = table.lines(plain, lambda text, best: f"**{text}**" if best else text)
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
        header, *rows = (" & ".join(line) + r" \\" for line in table.lines(plain, number))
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
