"""What each command does, from checking its options to printing its summary."""

import dataclasses
import json
import re
import sys
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

import fastproto as fp
from fastproto._extras import needs
from fastproto._memory import Table, spell_bytes
from fastproto._progress import Crew
from fastproto.cli import models, summary, writing
from fastproto.cli.audit import Audit, conflicts_among
from fastproto.cli.dataset import LabelledDataset, Reading, load_dataset
from fastproto.cli.matching import find_kept_rows
from fastproto.cli.paths import PARQUET, TABLES, check_outputs, has_format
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
    with ExitStack() as stack:
        if "scheduler" in options:
            from fastproto.cli.cluster import connected

            stack.enter_context(connected(options["scheduler"]))
        workspace = stack.enter_context(
            open_workspace(options.get("memory_limit"), options.get("n_jobs"), sys.stderr.isatty())
        )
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
    if command == "predict" and has_format(options["saved"], (*TABLES, ".npy")):
        raise ValueError(
            f"{options['saved']} is not a model. The model comes first, then the data."
        )
    for option, required in (("reject", "model"), ("unknown_label", "reject")):
        if option in options and required not in options:
            raise ValueError(f"{_flag(option)} needs --{required}.")
    if "scheduler" in options:
        _check_for_cluster(command, options)
    if command == "condense":
        _check_method(options)
    # A missing library should not cost a long run.
    if "plot" in options or "report" in options:
        import_module("fastproto.plot")
    if options.keys() & {"audit", "report"} or has_format(options.get("output", Path()), TABLES):
        with needs("cli"):
            import_module("duckdb")


def _check_method(options: Options) -> None:
    method = options.get("method", "fcnn" if "scheduler" in options else "stolp")
    for option, methods in (("max_risk", ["stolp"]), ("checkpoint", ["stolp", "fcnn"])):
        if option in options and method not in methods:
            raise ValueError(f"{_flag(option)} needs --method {' or '.join(methods)}.")


def _check_for_cluster(command: str, options: Options) -> None:
    if not (options["data"].is_dir() or has_format(options["data"], PARQUET)):
        raise ValueError("--scheduler needs Parquet files, at a path that the workers see too.")
    for option in ("prune", "memory_limit", "audit", "report", "plot", "reject"):
        if option in options:
            raise ValueError(f"{_flag(option)} works on one machine, so not with --scheduler.")
    only = {"method": "fcnn" if command == "condense" else "wilson", "edit": "wilson"}
    for option, value in only.items():
        if options.get(option, value) != value:
            raise ValueError(f"With --scheduler, {_flag(option)} must be {value}.")


def _flag(option: str) -> str:
    return "--" + option.replace("_", "-")


def _call(command: str, data: LabelledDataset, options: Options, *more: Any) -> Any:
    """The library's function of that name, on this machine or on the cluster."""
    library, passed = import_module("fastproto"), _passed_on(options)
    if "scheduler" in options:
        library = import_module("fastproto.dask")
        passed = {key: passed[key] for key in passed.keys() - {"n_jobs", "random_state"}}
    passed["progress"] = data.source.workspace.progress
    with data.locating_faults():
        try:
            return getattr(library, command)(data.X, data.labels.codes, *more, **passed)
        except ValueError as error:
            raise ValueError(_as_flags(str(error))) from error


def _as_flags(message: str) -> str:
    """The library's method='tomek' is the user's --method tomek."""
    keyword = rf"\b({'|'.join(_PASSED_ON)})='?([\w.]+)'?"
    return re.sub(keyword, lambda found: f"{_flag(found[1])} {found[2]}", message)


def _passed_on(options: Options) -> Options:
    return {key: options[key] for key in _PASSED_ON if key in options}


def _load(
    command: str, options: Options, reading: Reading, workspace: Workspace
) -> LabelledDataset:
    many_cells = command == "edit" and has_format(options.get("output", Path()), PARQUET)
    by_line = not (many_cells or "memory_limit" in options)
    data = load_dataset(options["data"], workspace, reading, by_line)
    data.source.check_copy(options.get("output"))
    return data


def _reduce(
    command: str, options: Options, reading: Reading, workspace: Workspace
) -> summary.Facts:
    data = _load(command, options, reading, workspace)
    if "model" in options:
        models.check_model(data, options)
    if "memory_limit" in options and options.keys() & {"audit", "report", "reject"}:
        _check_fits_whole(data, options)
    selection = _call(command, data, options)
    # The model comes first, as a reject rule can still be refused.
    if "model" in options:
        models.save_model(data, selection, options)
    workspace.announce("writing")
    if "output" in options:
        writing.write_rows(options["output"], data, selection.indices)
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


def _check_fits_whole(data: LabelledDataset, options: Options) -> None:
    table = Table.of(data.X, options["metric"], Crew())
    needed = table.most_bytes("stolp")  # its trees and its risk
    if needed > options["memory_limit"]:
        raise MemoryError(
            f"--audit, --report and --reject cannot stream, and need up to {spell_bytes(needed)} "
            "here. Raise --memory-limit, or leave them out."
        )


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
    again: Options = {**passed, **running, "size": size}
    trial = fp.select(X, y, **again)
    return fp.accuracy_curve(X, y, trial, data.X[held], codes[held], **running)


def _verify(options: Options, reading: Reading, workspace: Workspace) -> summary.Facts:
    data = _load("verify", options, reading, workspace)
    kept = find_kept_rows(options["kept"], data, reading)
    wrong = _call("verify", data, options, kept)
    conflicts = conflicts_among(wrong, data, options["metric"])
    if "output" in options:
        writing.write_rows(options["output"], data, wrong)
    return summary.of_verification(data, options["metric"], kept, wrong, conflicts)
