"""Figures, tables and videos."""

import csv
import shutil
import subprocess

import av
import numpy as np
import pytest
from helpers import made_up_header, play_here, sample
from matplotlib.text import Text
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
            if attack == "civa":
                curves |= {"fit/spectrum": eps / np.arange(1, 9), "fit/rank": np.array(2)}
                curves["fit/held_out_energy"] = np.array(0.5)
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
    assert page.count('src="') == page.count('src="data:') == 4
    assert "stands in for the paper" in page


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")
def test_the_latex_compiles(study, tmp_path):
    export("table", study, out=tmp_path / "t.tex")
    page = r"\documentclass{article}\usepackage{booktabs}\begin{document}\input{t}\end{document}"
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


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    names = ("civa", "drift", "mad", "uap", "dapgd", "noise", "sign-noise", "fixed-noise")
    return made_up_study(
        tmp_path_factory.mktemp("large"), {x: 10 * i for i, x in enumerate(names)}, 6
    )


@pytest.mark.parametrize("width", ["one", "two"])
@pytest.mark.parametrize(
    "kind", ["frames", "logits", "heatmaps", "spectrum", "dynamics", "budget", "returns"]
)
def test_seventeen_rows_fit_a_page_with_nothing_tiny_or_cut_off(kind, width, large):
    of_episodes = kind in ("dynamics", "budget", "returns")
    drawn = figure(kind, *([large] if of_episodes else [sample("crafter")] * 17), width=width)
    drawn.draw_without_rendering()
    assert drawn.get_figheight() <= 8.5
    assert min(x.get_fontsize() for x in drawn.findobj(Text) if x.get_text()) >= 7
    box = drawn.get_tightbbox()
    assert (box.min >= -0.01).all()
    assert (box.max <= drawn.get_size_inches() + 0.01).all()


def test_colour_means_the_method_and_dashes_its_eps(large):
    legend = figure("dynamics", large).legends[0]
    lines = {
        x.get_text(): line for x, line in zip(legend.get_texts(), legend.get_lines(), strict=True)
    }
    assert lines["civa, eps 8"].get_color() == lines["civa, eps 24"].get_color() == "#D55E00"
    assert len({(line.get_color(), line.get_linestyle()) for line in lines.values()}) == 17


def test_each_fit_has_its_own_line_in_its_methods_colour(large):
    legend = figure("spectrum", large).legends[0]
    names = [text.get_text().rpartition(": ")[2] for text in legend.get_texts()]
    assert names == ["civa, eps 8", "civa, eps 24"]
    looks = [(line.get_color(), line.get_linestyle()) for line in legend.get_lines()]
    assert looks == [("#D55E00", "-"), ("#D55E00", "--")]


@pytest.mark.parametrize(
    ("options", "shown"),
    [
        ({"order": "civa, eps 24"}, ["civa, eps 24"]),
        (
            {"order": ["mad, eps 8,natural", "civa, eps 24"]},
            ["mad, eps 8", "natural", "civa, eps 24"],
        ),
        ({"where": ["eps=24/255", "attack=MAD,civa"]}, ["natural", "civa", "mad"]),
        ({"where": {"eps": 8, "method": "uap"}}, ["natural", "uap"]),
        ({"where": "eps=8 attack=uap"}, ["natural", "uap"]),
    ],
)
def test_rows_are_picked_by_their_own_names_or_by_their_settings(large, options, shown):
    assert [
        x.get_text() for x in figure("dynamics", large, **options).legends[0].get_texts()
    ] == shown


def test_a_condition_that_nothing_meets_is_named(large):
    with pytest.raises(CivaError, match=r"No episode here has eps=12\. There is: 0, 8, 24"):
        figure("dynamics", large, where="eps=12")


def test_against_gives_paired_differences_at_the_same_eps(large, tmp_path):
    export(
        "table",
        large,
        out=tmp_path / "t.csv",
        against="MAD",
        columns="Return,difference,difference_p",
    )
    rows = {(row["method"], row["eps"]): row for row in read_csv(tmp_path / "t.csv")}
    civa, mad = rows["civa", "8"], rows["mad", "8"]
    assert float(civa["difference"]) == pytest.approx(float(civa["return"]) - float(mad["return"]))
    assert float(civa["difference_low"]) < -20 < float(civa["difference_high"])
    assert float(civa["difference_p"]) == pytest.approx(14 * 2 / 2**6)
    assert (mad["difference"], "ssim" in mad) == ("", False)


def test_a_caption_lies_beside_its_figure_and_a_survivor_can_be_shown_past_a_death(run, tmp_path):
    short = run("crafter", "none", steps=20)
    for name in ("f.svg", "f.pdf"):
        export("frames", sample("crafter"), short, at=[10, 90], out=tmp_path / name)
    assert "teacher-guided" in (tmp_path / "f.svg.txt").read_text()
    picture = (tmp_path / "f.svg").read_text()
    assert ("teacher" in picture, picture.count(">over<")) == (False, 3)


def test_steps_say_whose_they_are_for_every_seed(toy, tmp_path):
    study = play_here(tmp_path / "study", victims=toy, attacks="noise", seeds=2)
    export("steps", study, out=tmp_path / "s.csv")
    rows = read_csv(tmp_path / "s.csv")
    assert {(x["method"], x["seed"]) for x in rows} == {
        (m, s) for m in ("natural", "noise") for s in "01"
    }
    assert {x["action_name"] for x in rows} <= {"left", "middle", "right"}
    assert all((x["action_changed"] == "True") == (x["action"] != x["clean/action"]) for x in rows)
    assert all(float(x["reward"]) < 0 for x in rows if x["events"])


@pytest.mark.parametrize(
    ("options", "size"), [({}, (1280, 720)), ({"width": "1080p"}, (1920, 1080))]
)
def test_a_video_is_fit_for_a_talk(tmp_path, options, size):
    export("video", sample("pong"), out=tmp_path / "v.mp4", stop=2, **options)
    with av.open(tmp_path / "v.mp4") as video:
        assert next(video.decode(video=0)).to_image().size == size
