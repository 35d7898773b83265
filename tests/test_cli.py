"""The commands: their results, options, outputs and messages."""

import os
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
import reference
from cli_runner import HEADER, ROWS, TEXT, X, Y, as_text, changed, read, write

import fastproto as fp

TOWNS = Path(__file__).parents[1] / "examples" / "towns.csv"


def python(code, *arguments, **options):
    home = str(Path(fp.__file__).parents[1])
    command = [sys.executable, "-c", code, *arguments]
    return subprocess.run(command, env=os.environ | {"PYTHONPATH": home}, text=True, **options)


def with_column(name, values):
    return as_text([[*HEADER, name], *([*row, v] for row, v in zip(ROWS, values, strict=True))])


@pytest.mark.parametrize(
    ("words", "options"),
    [
        ("condense", {}),
        ("condense --method FCNN --metric manhattan", {"method": "fcnn", "metric": "manhattan"}),
        ("condense --edit wilson --prune", {"edit": "wilson", "prune": True}),
        ("condense --max-risk 1 --tolerance 5%", {"max_risk": 1, "tolerance": 0.05}),
        ("edit", {}),
        ("edit -k 9 --jobs 1", {"k": 9}),
        ("edit --method holdout --seed 3", {"method": "holdout", "random_state": 3}),
        ("select --size 20% --metric cosine", {"size": 0.2, "metric": "cosine"}),
        ("select --size 0.1 --class-weight balanced", {"size": 0.1, "class_weight": "balanced"}),
        ("select --size 9 --min-per-class 3", {"size": 9, "min_per_class": 3}),
    ],
)
def test_each_command_is_the_library_call(cli, words, options):
    selection = getattr(fp, words.split()[0])(X, Y, **options)
    facts = cli(f"{words} t.csv --label kind -o kept.csv --audit audit.csv")
    assert read("kept.csv") == [HEADER, *(ROWS[row] for row in selection.indices)]
    assert [row[2] for row in read("audit.csv")[1:]] == selection.fate.tolist()
    assert facts["informativeness"] == selection.informativeness
    assert facts["classes"] == [
        {"label": label, "rows": np.sum(label == Y), "kept": np.sum(Y[selection.indices] == label)}
        for label in np.unique(Y)
    ]


def test_the_readme_example(cli):
    status, out, _ = cli.run("condense --label country -o kept.csv --plot towns.png", TOWNS)
    assert (status, out.splitlines()[0]) == (0, "Kept 205 of 6,835 rows (3.0%) with stolp.")
    assert Path("towns.png").read_bytes().startswith(b"\x89PNG")
    assert cli("verify --label country", TOWNS, "kept.csv")["misclassified"] == 0


def test_the_summary_names_the_columns_and_stays_short(cli):
    rows = [[at, *row[:4], f"\x1b[2Jclass {at // 2}"] for at, row in enumerate(ROWS)]
    write("in.csv", as_text([["", *HEADER], *rows]))
    _, out, _ = cli.run("condense in.csv --label kind")
    assert "Measured: x, y" in out and "(20 more)" in out
    assert "column1 (row counter); name (text); zip (codes with leading zeros)" in out
    assert "\x1b" not in out and len(out.splitlines()) < 22


def test_choosing_columns(cli):
    write("in.csv", with_column('"a,b"', X[:, 0] > 0))
    for options, features in [
        ("--features Y,zip", ["y", "zip"]),
        ("--features x --features a,b", ["x", "a,b"]),
        ("--ignore X", ["y"]),
    ]:
        assert cli(f"condense in.csv --label kind {options}")["features"] == features


def test_a_dominant_column_is_pointed_out_and_an_id_stops_the_run(cli):
    values = np.random.default_rng(0).permutation(len(X)) * 1000
    write("in.csv", with_column("price", values + 0.5))
    assert "'price' makes up" in cli("condense in.csv --label kind")["notes"][0]
    assert cli("condense in.csv --label kind --scale standard")["notes"] == []
    write("in.csv", with_column("id", values))
    message = cli.error("condense in.csv --label kind")
    assert "--ignore" in message and "--features" in message
    assert cli("condense in.csv --label kind --features x,y,id")["dimensions"] == 3
    assert cli("condense in.csv --label kind --ignore id")["notes"] == []
    assert "like an ID" in cli("condense in.csv --label kind --scale minmax")["notes"][0]


def test_the_librarys_complaints_point_into_the_file(cli):
    write("in.csv", "x,y,kind\n1,,a\n5,2,a\n0,0,b\n3,9,b\n")
    message = cli.error("condense in.csv --label kind --drop-incomplete --metric cosine")
    assert "in.csv, line 4 (row 2)" in message and "row 1" not in message


@pytest.mark.parametrize("scale", ["standard", "minmax"])
def test_scaling_reaches_verify_and_predict(cli, scale):
    wide = X * [1, 1000]
    offset, divisor = (
        (wide.mean(0), wide.std(0)) if scale == "standard" else (wide.min(0), np.ptp(wide, 0))
    )
    scaled = (wide - offset) / divisor
    write(
        "in.csv", as_text([["x", "y", "kind", "flat"], *zip(*wide.T, Y, [0.1] * 60, strict=True)])
    )
    kept = cli.kept(f"in.csv --label kind --scale {scale} --model m.npz")
    assert kept == list(reference.stolp(scaled, Y))
    assert cli(f"verify in.csv rows.npy --label kind --scale {scale}")["consistent"]
    facts = cli("verify in.csv rows.npy --label kind -o wrong.npy", status=1)
    wrong = list(reference.misclassified(wide, Y, kept))
    assert facts["first_misclassified"] == np.load("wrong.npy").tolist() == wrong

    new = wide[:20] * 0.7
    rows = [[b, at * 99, 0.1, a] for at, (a, b) in enumerate(new.tolist())]
    write("new.csv", as_text([["Y", "extra", "flat", "X "], *rows], ";").replace(".", ","))
    cli("predict m.npz new.csv -o out.csv")
    expected = fp.Model(scaled, Y, kept).predict((new - offset) / divisor)
    assert read("out.csv", ";") == [
        [*row, label]
        for row, label in zip(read("new.csv", ";"), ["predicted", *expected], strict=True)
    ]


def test_predict_names_what_is_missing(cli):
    cli("condense t.csv --label kind --model m.npz")
    write("new.csv", TEXT.replace(",y,", ",z,"))
    assert "no column 'y'" in cli.error("predict m.npz new.csv -o out.csv")
    assert cli("predict m.npz new.csv -o out.csv --features x,z")["accuracy"] == 1
    write("new.csv", changed(2, "x", ""))
    assert "(row 2), column 'x'" in cli.error("predict m.npz new.csv -o out.csv")
    assert "t.csv" in cli.error("predict t.csv m.npz -o out.csv")


def test_predict_by_position_checks_the_width(cli):
    np.savez("in.npz", X=X, y=Y)
    cli("condense in.npz --model ours.npz")
    fp.Model(X, Y, fp.condense(X, Y)).save("plain.npz")
    np.save("wide.npy", np.hstack([X, X]))
    for model in ("ours.npz", "plain.npz"):
        for data in ("t.csv", "in.npz"):
            cli(f"predict {model} {data} -o labels.npy")
            assert np.load("labels.npy").tolist() == Y.tolist()
        assert "takes 2 numbers a row" in cli.error(f"predict {model} wide.npy -o labels.npy")


def test_predict_can_answer_unknown_and_keeps_an_earlier_answer(cli):
    cli("condense t.csv --label kind --model m.npz --reject diameter --unknown-label ?")
    write("new.csv", "x,y,predicted\n1e9,1e9,old\n")
    assert cli("predict m.npz new.csv -o out.csv")["unknown"] == 1
    assert read("out.csv") == [["x", "y", "predicted", "predicted_"], ["1e9", "1e9", "old", "?"]]


def test_mistakes_are_named_in_the_commands_own_words(cli):
    cli("condense t.csv --label kind -o kept.csv --model m.npz")
    assert "model comes first" in cli.error("predict t.csv m.npz -o out.csv")
    assert "data comes first" in cli.error("verify kept.csv t.csv --label kind")
    assert "--size 1 is below" in cli.error("select t.csv --label kind --size 1")
    assert "--method tomek looks" in cli.error("edit t.csv --label kind --method tomek -k 3")


def test_a_refused_reject_rule_writes_nothing(cli):
    write("in.csv", "x,kind\n1,a\n5,b\n")
    message = cli.error("condense in.csv --label kind -o kept.csv --model m.npz --reject 0.95")
    assert "--reject diameter" in message
    assert not Path("kept.csv").exists() and not Path("m.npz").exists()


def test_predict_with_labels_of_mixed_types(cli):
    fp.Model(X, (Y == "NA") + 0, range(60), reject="diameter", unknown_label="?").save("m.npz")
    write("new.csv", as_text([["a", "b"], [1e9, 0.5], X[Y == "NA"][0]]))
    assert cli("predict m.npz new.csv -o out.csv")["unknown"] == 1
    assert [row[-1] for row in read("out.csv")] == ["predicted", "?", "1"]


def test_verify_accepts_conflicts_and_rounding_but_no_strangers(cli):
    write("in.csv", TEXT + as_text([[*ROWS[0][:4], "other"]]))
    assert cli("condense in.csv --label kind -o kept.csv")["lost_classes"] == ["other"]
    facts = cli("verify in.csv kept.csv --label kind")
    assert (facts["consistent"], facts["conflicts"], facts["first_misclassified"]) == (
        True,
        1,
        [60],
    )
    write("kept.csv", changed(3, "x", "0.125"))
    assert "kept.csv, line 5 (row 3) is not in t.csv" in cli.error(
        "verify t.csv kept.csv --label kind"
    )

    exact = 1.7e9 + X / 7
    write("in.csv", as_text([["x", "y", "kind"], *zip(*exact.T, Y, strict=True)]))
    kept = cli.kept("in.csv --label kind")
    rows = [[Y[row], f"{exact[row, 1]:.15g}", f"{exact[row, 0]:.15g}"] for row in kept]
    write("kept.txt", as_text([["KIND", "y", "x"], *rows], "\t"), "utf-16")
    assert cli("verify in.csv kept.txt --label kind")["consistent"]


@pytest.mark.parametrize("command", ["condense", "edit", "select --size 4"])
def test_the_audit_shows_a_wrong_row_entered_twice(cli, command):
    points = [0, 1, 3, 2.5, 2.5, 20, 22, 25, 25, "?"]
    write("in.csv", as_text([["x", "kind"], *zip(points, "aaabbbbbaa", strict=True)]))
    cli(f"{command} in.csv --label kind --drop-incomplete --audit audit.csv -o rows.npy")
    header, *rows = read("audit.csv")
    assert header == ["row", "label", "fate", "prototype", "prototype_label", "risk"]
    assert [float(row[5]) for row in rows[:9]] == [
        0.4,
        1 / 1.5,
        4,
        35,
        35,
        2 / 17,
        2 / 19,
        3 / 22,
        np.inf,
    ]
    assert rows[9] == ["9", "", "incomplete", "", "", ""]
    kept = np.load("rows.npy").tolist()
    for at, row in enumerate(rows[:9]):
        nearest = at if at in kept else min(kept, key=lambda other: abs(points[other] - points[at]))
        assert row[3:5] == [str(nearest), "aaabbbbba"[nearest]]


def test_cells_that_we_add_are_not_formulas(cli):
    labels = ["=1+1", "@x", "-1", "+"]
    rows = [[at * at, label, "=A1"] for at, label in enumerate(labels)]
    write("in.csv", as_text([["x", "kind", "=note"], *rows]))
    cli("condense in.csv --label kind --model m.npz --audit audit.csv")
    cli("predict m.npz in.csv -o out.csv")
    safe = ["'=1+1", "'@x", "-1", "+"]
    assert [row[1:] for row in read("out.csv")[1:]] == [
        [label, "=A1", shown] for label, shown in zip(labels, safe, strict=True)
    ]
    header, *audit = read("audit.csv")
    assert header[-1] == "'=note"
    assert [(row[1], row[4], row[-1]) for row in audit] == [(one, one, "'=A1") for one in safe]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.texts = [], [], []
        self.feed(Path(path).read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("command", "pictures"), [("condense", 2), ("select --size 10%", 3)])
def test_the_report_is_one_page_where_text_stays_text(cli, command, pictures):
    pytest.importorskip("matplotlib")
    label, column = "<script>$\\nope$ 北", "<b>'); DROP TABLE t0; --$\\x$"
    text = TEXT.replace("north", label).replace(",x,", f",{column},").replace("Town", "<u>")
    cli(f"{command} --label kind --report r.html", write("<s>.csv", text))
    page = Page("r.html")
    assert label in page.texts and column in page.texts
    assert not {"script", "b", "u", "s"} & set(page.tags)
    assert [link[:15] for link in page.links] == ["data:image/png;"] * pictures


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("condense bad.csv", "--label"),
        ("condense nowhere.csv --label kind", "does not exist"),
        ("condense bad.csv --label kind --method best", "'stolp'"),
        ("condense bad.csv --label kind --method fcnn --max-risk 1", "--method stolp"),
        ("condense bad.csv --label kind -o kept.xlsx", ".parquet"),
        ("condense bad.csv --label kind -o kept.npz", "--model"),
        ("condense bad.csv --label kind --report no/r.html", "cannot write"),
        ("condense bad.csv --label kind -o a.csv --audit ./a.csv", "write over --output"),
        ("condense bad.csv --label kind --reject 0.95", "needs --model"),
        ("condense bad.csv --label kind --encoding klingon", "not a known encoding"),
        ("select bad.csv --label kind --size 150%", "such as 5%"),
        ("select bad.csv --label kind --size 0", "such as 5%"),
    ],
)
def test_options_are_checked_before_the_file_is_read(cli, words, message):
    write("bad.csv", "")
    assert message in cli.error(words)


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_an_input_is_never_written_over(cli, link):
    link("t.csv", "link.csv")
    for words in ("t.csv -o t.csv", "t.csv -o link.csv", "link.csv --audit t.csv"):
        assert "write over the input" in cli.error(f"condense --label kind {words}")
    assert Path("t.csv").read_text("utf-8") == TEXT


def test_a_failed_write_leaves_the_old_file(cli, monkeypatch):
    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    write("kept.csv", "old")
    monkeypatch.setattr(os, "fsync", full_disk)
    assert "No space left" in cli.error("condense t.csv --label kind -o kept.csv")
    assert Path("kept.csv").read_text() == "old"
    assert sorted(os.listdir()) == ["kept.csv", "t.csv"]


def test_ctrl_c_is_one_line(cli, monkeypatch):
    def interrupt(*arguments, **options):
        raise KeyboardInterrupt

    monkeypatch.setattr(fp, "select", interrupt)
    status, out, err = cli.run("select t.csv --label kind --size 5")
    assert (status, out, err.strip()) == (130, "", "Interrupted.")


WITHOUT = """
import runpy, sys
class Uninstalled:
    names = sys.argv.pop(1).split(",")
    def find_spec(self, name, *rest):
        if name in self.names:
            raise ModuleNotFoundError(name=name)
sys.meta_path.insert(0, Uninstalled())
runpy.run_module("fastproto", run_name="__main__")
"""


@pytest.mark.parametrize(
    ("absent", "words", "status"),
    [
        ("duckdb,matplotlib,rich", "condense --help", 0),
        ("pandas,pyarrow,scipy", "condense t.csv --label kind -o k.parquet --audit a.csv", 0),
        ("click", "--help", 2),
        ("duckdb", "condense t.csv --label kind", 2),
        ("matplotlib", "condense t.csv --label kind -o k.csv --plot p.png", 2),
    ],
)
def test_what_each_run_imports(cli, absent, words, status):
    done = python(WITHOUT, absent, *words.split(), capture_output=True)
    assert done.returncode == status
    assert 'pip install ".[' in done.stderr if status else done.stderr == ""
    assert "Traceback" not in done.stderr and not Path("k.csv").exists()


def test_duckdb_may_not_fetch_extensions(cli):
    from fastproto.cli.workspace import open_workspace

    with open_workspace(None, None) as workspace:
        query = "SELECT value FROM duckdb_settings() WHERE name LIKE 'auto%_known_extensions'"
        assert workspace.rows(query) == [("false",), ("false",)]


def test_progress_shows_on_a_terminal(cli, monkeypatch):
    pty = pytest.importorskip("pty")
    monkeypatch.setenv("TERM", "xterm")
    screen, terminal = pty.openpty()
    words = ["none", "condense", "t.csv", "--label", "kind"]
    done = python(WITHOUT, *words, stdout=subprocess.PIPE, stderr=terminal)
    shown = os.read(screen, 1 << 16)
    os.close(screen)
    os.close(terminal)
    assert done.stdout.startswith("Kept") and b"reading t.csv" in shown
