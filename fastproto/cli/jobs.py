"""What each command does, from checking its options to printing its summary."""

import dataclasses
import json
from pathlib import Path
from typing import Any

import numpy as np

import fastproto as fp
from fastproto.cli import models, summary, writing
from fastproto.cli.audit import Audit, conflicts_among
from fastproto.cli.dataset import LabelledDataset, Reading, load_dataset
from fastproto.cli.matching import find_kept_rows
from fastproto.cli.paths import check_outputs, has_format
from fastproto.cli.workspace import Workspace, open_workspace

Options = dict[str, Any]

_INPUTS = ("data", "labels", "kept", "saved")
_OUTPUTS = ("output", "model", "audit", "plot", "report", "checkpoint")
# The options that go to the library's function as they are.
_PASSED_ON = (
    *("method", "metric", "edit", "prune", "max_risk", "tolerance", "checkpoint", "memory_limit"),
    *("size", "min_per_class", "class_weight", "k", "random_state", "n_jobs"),
)


def run(command: str, given: Options) -> int:
    # Options left out fall to the library's defaults.
    options = {
        key: value for key, value in given.items() if value is not None and value is not False
    }
    _check(command, options)
    reading = Reading(
        **{
            one.name: options[one.name]
            for one in dataclasses.fields(Reading)
            if one.name in options
        }
    )
    with open_workspace(options.get("memory_limit"), options.get("n_jobs")) as workspace:
        if command == "predict":
            facts = models.predict(options, reading, workspace)
        elif command == "verify":
            facts = _verify(options, reading, workspace)
        else:
            facts = _reduce(command, options, reading, workspace)
        facts["written"] = {key: str(options[key]) for key in _OUTPUTS[:-1] if key in options}
        facts["seconds"] = round(workspace.seconds, 3)
    print(json.dumps(facts) if "as_json" in options else summary.as_text(facts))
    return int(facts.get("consistent") is False)


def _check(command: str, options: Options) -> None:
    check_outputs({f"--{key}": options.get(key) for key in _OUTPUTS}, map(options.get, _INPUTS))
    from_arrays = has_format(options["data"], [".npy", ".npz"]) and command != "predict"
    if has_format(options.get("output", Path()), [".npz"]) and not from_arrays:
        raise ValueError(
            "--output can be .npz only for rows of NumPy input. "
            "Use .csv, .parquet or .npy; --model writes a model."
        )
    for option, required in (("reject", "model"), ("unknown_label", "reject")):
        if option in options and required not in options:
            raise ValueError(f"--{option.replace('_', '-')} needs --{required}.")
    if command in ("condense", "edit"):
        # The library knows which options go together, and a toy problem hears it at once.
        toy, passed = np.arange(1.0, 17).reshape(8, 2), _passed_on(options)
        passed |= {key: None for key in ("checkpoint", "memory_limit") if key in passed}
        getattr(fp, command)(toy, np.arange(8) // 4, **passed | ({"k": 1} if "k" in passed else {}))
    if "plot" in options or "report" in options:
        import fastproto.plot  # noqa: F401  (a missing Matplotlib should not cost a long run)


def _passed_on(options: Options) -> Options:
    return {key: options[key] for key in _PASSED_ON if key in options}


def _reduce(
    command: str, options: Options, reading: Reading, workspace: Workspace
) -> summary.Facts:
    data = load_dataset(options["data"], workspace, reading)
    if "model" in options:
        models.check_model(data, options)
    call = getattr(fp, command)
    selection = call(data.X, data.labels.codes, progress=workspace.progress, **_passed_on(options))
    workspace.announce("writing")
    if "output" in options:
        writing.write_rows(options["output"], data, selection.indices)
    if "model" in options:
        models.save_model(data, selection, options)
    facts = summary.of_selection(command, data, selection)
    if "audit" in options or "report" in options:
        audit = Audit.of(data, selection, options.get("n_jobs"))
        if "audit" in options:
            audit.write(options["audit"])
    if "plot" in options or "report" in options:
        from fastproto.cli import report

        if "plot" in options:
            report.write_plot(options["plot"], data, selection)
        if "report" in options:
            curve = _held_out_curve(data, _passed_on(options)) if command == "select" else None
            report.write_report(options["report"], audit, facts, curve)
    return facts


def _held_out_curve(data: LabelledDataset, passed: Options) -> Any:
    """Select again without a fifth of each class, as the real selection has seen every row."""
    codes = data.labels.codes
    shuffled = np.random.default_rng(passed["random_state"]).permutation(len(codes))
    by_class = shuffled[np.argsort(codes[shuffled], kind="stable")]
    rank = np.arange(len(codes)) - np.searchsorted(codes[by_class], codes[by_class])
    held = np.zeros(len(codes), bool)
    held[by_class[rank % 5 == 4]] = True
    if not held.any():
        return None
    X, y, size = data.X[~held], codes[~held], passed["size"]
    size = min(len(X), size if isinstance(size, int) else round(size * len(codes)))
    running: Options = {"n_jobs": passed.get("n_jobs"), "progress": data.source.workspace.progress}
    trial = fp.select(X, y, **dict(passed, size=size, **running))
    return fp.accuracy_curve(X, y, trial, data.X[held], codes[held], **running)


def _verify(options: Options, reading: Reading, workspace: Workspace) -> summary.Facts:
    data = load_dataset(options["data"], workspace, reading)
    kept = find_kept_rows(options["kept"], data, reading)
    passed = _passed_on(options)
    wrong = fp.verify(data.X, data.labels.codes, kept, progress=workspace.progress, **passed)
    conflicts = conflicts_among(wrong, data, options["metric"], options.get("n_jobs"))
    if "output" in options:
        writing.write_rows(options["output"], data, wrong)
    return summary.of_verification(data, options["metric"], kept, wrong, conflicts)
