"""Figures, tables and videos."""

import csv
import shutil
import subprocess

import av
import numpy as np
import pytest
from helpers import made_up_header, sample
from PIL import Image

from civa_engine import CivaError, Recording, Results, export, figure
from civa_engine.analysis.episodes import labels_of
from civa_engine.analysis.tables import tables
from civa_engine.figures.report import write_report
from civa_engine.recording.study_folder import Job, Outcome, Plan, StudyFolder

METRICS = """
    return return_after_onset random_return action_kl shadow_kl temp_abs unclipped_temp_abs ssim
    mean_abs at_bound shifts real_shifts action_changes gradients attack_ms
"""

NASTY = r"=$x_1$ & <i>50% #{y}\z|"


def read_csv(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def made_up_study(root, means, seeds=20):
    """Each attack's return is its mean plus noise, at two budgets."""
    random, folder, jobs = np.random.default_rng(0), StudyFolder(root), []
    for seed in range(seeds):
        for attack, eps in [("none", 0), *((name, eps) for name in means for eps in (8, 24))]:
            settings = made_up_header(30, attack=attack, eps=eps, seed=seed, onset=5).settings
            jobs.append(
                Job(
                    key=str(len(jobs)),
                    labels=labels_of(settings, []),
                    settings=settings,
                    digests={},
                    guided=True,
                    keep=False,
                )
            )
            score = means.get(attack, 100) + random.normal()
            curves = {
                "reward": np.full(30 - seed % 3, score / 30),
                "action_kl": random.random(30 - seed % 3),
                "active": np.ones(30, bool),
            }
            folder.store(
                jobs[-1],
                Outcome(
                    dict.fromkeys(METRICS.split(), 1.0) | {"return": score, "attacked_steps": 25},
                    curves,
                    None,
                ),
            )
    folder.adopt(Plan(jobs=jobs), force=False)
    return root


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return made_up_study(tmp_path_factory.mktemp("study"), {"civa": 50, NASTY: 80})


def test_only_a_method_that_the_data_separates_is_crowned(study, tmp_path):
    def crowned(folder):
        return {row.heads[0] for row in tables(Results([folder]))[0].rows if row.best}

    assert crowned(study) == {"civa"}
    assert crowned(made_up_study(tmp_path / "tie", {"civa": 50, "mad": 50.05})) == set()
    assert crowned(made_up_study(tmp_path / "few", {"civa": 50, "mad": 80}, seeds=5)) == set()


def test_the_table_holds_the_paired_drop(study, tmp_path):
    export("table", study, out=tmp_path / "t.csv")
    natural, civa, _, nasty, _ = read_csv(tmp_path / "t.csv")
    assert (
        float(civa["drop_low"])
        < float(natural["return"]) - float(civa["return"])
        < float(civa["drop_high"])
    )
    assert float(civa["drop_percent"]) == pytest.approx(50, abs=1)
    assert (civa["n"], nasty["method"]) == ("20", f"'{NASTY}")


def test_names_stay_text_everywhere(study, tmp_path):
    for name in ("t.md", "t.tex"):
        export("table", study, out=tmp_path / name)
    export("dynamics", study, out=tmp_path / "f.svg")
    write_report(study)
    page = (study / "report.html").read_text()
    assert r"=\$x\_1\$ \& \<i\>50% \#{y}\\z\|" in (tmp_path / "t.md").read_text()
    assert (
        r"=\$x\_1\$ \& \textless{}i\textgreater{}50\% \#\{y\}" in (tmp_path / "t.tex").read_text()
    )
    assert "=$x_1$ &amp; &lt;i&gt;50%" in (tmp_path / "f.svg").read_text()
    assert "&lt;i&gt;50%" in page
    assert "<i>" not in page
    assert page.count('src="') == page.count('src="data:') == 3
    assert "stands in for the paper" in page


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")
def test_the_latex_compiles(study, tmp_path):
    export("table", study, out=tmp_path / "t.tex")
    page = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}\input{t}\end{document}"
    (tmp_path / "paper.tex").write_text(page)
    subprocess.run(
        ["pdflatex", "-halt-on-error", "paper.tex"],
        cwd=tmp_path,
        check=True,
        stdin=subprocess.DEVNULL,
    )
    assert r"\textbf{" in (tmp_path / "t.tex").read_text()


@pytest.mark.parametrize(
    "kind", ["frames", "logits", "heatmaps", "spectrum", "dynamics", "budget", "returns"]
)
def test_a_figure_has_its_width_embedded_fonts_and_data(kind, study, tmp_path):
    source = study if kind in ("dynamics", "budget", "returns") else sample("pong")
    export(kind, source, out=tmp_path / "f.pdf", data=tmp_path / "f.csv", width="one")
    pdf = (tmp_path / "f.pdf").read_bytes()
    assert b"/MediaBox [ 0 0 237.6 " in pdf
    assert b"/FontFile2" in pdf
    assert len(read_csv(tmp_path / "f.csv")) >= 3


def test_order_and_labels(study):
    drawn = figure("budget", study, order=[NASTY, "CIVA"], labels=["civa=Ours"])
    assert [text.get_text() for text in drawn.legends[0].get_texts()] == [NASTY, "Ours"]
    assert "teacher-guided" in drawn.axes[0].get_title()


def test_heatmaps_share_one_fixed_scale_and_show_the_recorded_delta():
    drawn = figure("heatmaps", sample("pong"), sample("crafter"), at=[0, 60])
    images = [image for axis in drawn.axes for image in axis.images]
    assert {image.get_clim() for image in images} == {(0, 24)}
    with Recording(sample("crafter")) as recording:
        np.testing.assert_array_equal(images[-1].get_array(), np.abs(recording.delta(60)).mean(-1))


def test_videos_and_steps_cover_the_range(tmp_path):
    for kind, name in (("video", "v.mp4"), ("video", "v.gif"), ("steps", "s.csv")):
        export(kind, sample("walker"), out=tmp_path / name, start=30, stop=42)
    with av.open(tmp_path / "v.mp4") as video, Image.open(tmp_path / "v.gif") as gif:
        assert len(list(video.decode(video=0))) == gif.n_frames == 12
    rows = read_csv(tmp_path / "s.csv")
    with Recording(sample("walker")) as recording:
        assert [np.float32(row["attacked/mean/right_hip"]) for row in rows] == list(
            recording["attacked/mean"][30:42, 0]
        )


@pytest.mark.parametrize(
    ("kind", "name", "options", "message"),
    [
        ("heatmap", "a.png", {}, "Did you mean 'heatmaps'"),
        ("table", "a.png", {}, ".md or .csv or .tex"),
        ("frames", "a.png", {"at": [9999]}, "Step 9999 is outside"),
        ("frames", "a.png", {"style": "nothing"}, "style"),
        ("budget", "a.png", {}, "natural"),
        ("video", "a.gif", {"start": 9999}, "No step"),
        ("frames", "mine.png", {}, "already exists"),
    ],
)
def test_a_bad_export_is_named_and_writes_nothing(tmp_path, kind, name, options, message):
    (tmp_path / "mine.png").write_text("mine")
    with pytest.raises(CivaError, match=message):
        export(kind, sample("pong"), out=tmp_path / name, **options)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
