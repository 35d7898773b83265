"""The facts of a run, as `--json` prints them, and the same in words."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

import fastproto as fp
from fastproto._selection import FATE_NAMES
from fastproto.cli.dataset import Dataset, LabelledDataset
from fastproto.cli.source import Kind, Labels, Rows, listing, natural_order

Facts = dict[str, Any]

_MOST_CLASSES = 12
_MOST_ROWS = 100


def _of_data(command: str, data: Dataset) -> Facts:
    return {
        "command": command,
        "input": str(data.source.path),
        "rows": len(data.rows),
        "incomplete": data.dropped,
        "features": [column.name for column in data.features],
        "dimensions": sum(column.width for column in data.features),
        "scale": data.scaling.kind if data.scaling else "none",
    }


def _of_labelled(command: str, data: LabelledDataset, metric: str) -> Facts:
    ignored = (Kind.NUMBER, Kind.VECTOR)
    return _of_data(command, data) | {
        "label": data.label_name,
        "metric": metric,
        "carried": {
            column.name: "left out" if column.kind in ignored else str(column.kind)
            for column in data.carried
            if column.header.strip() or column.kind is not Kind.EMPTY
        },
        "notes": data.notes,
    }


def _by_class(labels: Labels, **subsets: Rows) -> list[Facts]:
    members = {"rows": labels.codes} | {key: labels.codes[rows] for key, rows in subsets.items()}
    counts = {
        key: np.bincount(codes, minlength=len(labels.classes)).tolist()
        for key, codes in members.items()
    }
    classes = [
        {"label": label} | {key: count[code] for key, count in counts.items()}
        for code, label in enumerate(labels.classes.tolist())
    ]
    return sorted(classes, key=lambda one: natural_order(str(one["label"])))


def of_selection(command: str, data: LabelledDataset, selection: fp.Selection) -> Facts:
    fates = np.bincount(selection._fates, minlength=len(FATE_NAMES))
    return _of_labelled(command, data, selection.metric) | {
        "method": selection.method,
        "kept": len(selection),
        "reduction": selection.reduction,
        "informativeness": selection.informativeness,
        "conflicts": len(selection.conflicts),
        "fates": dict(zip(FATE_NAMES.tolist(), fates.tolist(), strict=True)),
        "spared_classes": data.labels.classes[list(selection.spared_classes)].tolist(),
        "lost_classes": data.labels.classes[list(selection.lost_classes)].tolist(),
        "classes": _by_class(data.labels, kept=selection.indices),
    }


def of_verification(
    data: LabelledDataset, metric: str, kept: Rows, wrong: Rows, conflicts: Rows
) -> Facts:
    return _of_labelled("verify", data, metric) | {
        "kept": len(kept),
        "consistent": len(wrong) == len(conflicts),
        "misclassified": len(wrong),
        "conflicts": len(conflicts),
        "first_misclassified": data.rows[wrong[:_MOST_ROWS]].tolist(),
        "classes": _by_class(data.labels, kept=kept, misclassified=wrong),
    }


def of_prediction(
    data: Dataset, answers: Labels, unknown: int | None, truth: Labels | None
) -> Facts:
    facts = _of_data("predict", data) | {"unknown": unknown, "accuracy": None}
    if truth is not None and (known := truth.codes[data.rows] >= 0).any():
        right = truth.codes_among(answers.names)[data.rows] == answers.codes
        facts["accuracy"] = float(right[known].mean())
    return facts | {"classes": _by_class(answers)}


def as_text(facts: Facts) -> str:
    written = ", ".join(facts["written"].values())
    ending = f"Wrote {written}." if written else "Nothing written; -o saves the rows."
    if facts["command"] == "verify" and not written:
        ending = ""
    lines = [
        headline(facts),
        "",
        *_class_table(facts["classes"]),
        "",
        *details(facts),
        f"Took {facts['seconds']:.2f} s. {ending}".strip(),
    ]
    # A label must not send control codes to the terminal.
    return "\n".join(
        re.sub(r"[\0-\x1f\x7f-\x9f]", lambda c: repr(c[0])[1:-1], one) for one in lines
    )


def headline(facts: Facts) -> str:
    rows = facts["rows"]
    if facts["command"] == "predict":
        return f"Labelled {rows:,} rows."
    if facts["command"] == "verify":
        verdict = "Consistent" if facts["consistent"] else "Not consistent"
        wrong = f"{facts['misclassified']:,} of {rows:,} rows"
        return f"{verdict}: the {facts['kept']:,} kept rows misclassify {wrong}."
    kept = facts["kept"]
    return f"Kept {kept:,} of {rows:,} rows ({kept / rows:.1%}) with {facts['method']}."


def details(facts: Facts) -> Iterator[str]:
    measured = listing(facts["features"])
    if facts["dimensions"] != len(facts["features"]):
        measured += f", {facts['dimensions']:,} numbers a row"
    how = [facts.get("metric"), facts["scale"] != "none" and f"{facts['scale']} scale"]
    yield f"Measured: {measured}" + (f" ({', '.join(filter(None, how))})." if any(how) else ".")
    by_reason = defaultdict(list)
    for name, reason in facts.get("carried", {}).items():
        by_reason[reason].append(name)
    if by_reason:
        groups = (f"{listing(names)} ({reason})" for reason, names in by_reason.items())
        yield f"Carried along, not measured: {'; '.join(groups)}."
    if facts["incomplete"]:
        yield f"Incomplete rows left out: {facts['incomplete']:,}."
    if "fates" in facts:
        fates = facts["fates"]
        yield (
            f"Conflicts: {fates['conflict']:,}. Duplicates: {fates['duplicate']:,}. "
            f"Noise: {fates['noise']:,}. Informativeness: {facts['informativeness']:.3f}."
        )
    if facts.get("misclassified"):
        rows = facts["first_misclassified"][:10]
        more = ", ..." if facts["misclassified"] > len(rows) else "."
        yield f"Misclassified rows: {', '.join(map(str, rows))}{more}"
        yield f"Conflicts among them, which no subset can satisfy: {facts['conflicts']:,}."
    for key, words in (
        ("spared_classes", "Left whole, as they would have vanished"),
        ("lost_classes", "Lost, as all their rows are conflicts"),
    ):
        if facts.get(key):
            yield f"{words}: {listing([str(label) for label in facts[key]])}."
    if facts.get("unknown") is not None:
        yield f"Unknown: {facts['unknown']:,}."
    if facts.get("accuracy") is not None:
        yield f"Agreement with the file's own labels: {facts['accuracy']:.1%}."
    yield from (f"Note: {note}" for note in facts.get("notes", ()))


def _class_table(classes: list[Facts]) -> Iterator[str]:
    keys = [key for key in classes[0] if key != "label"]
    if len(classes) > _MOST_CLASSES:
        classes = sorted(classes, key=lambda one: -one["rows"])
        rest = classes[_MOST_CLASSES - 2 :]
        totals = {key: sum(one[key] for one in rest) for key in keys}
        classes = [*classes[: _MOST_CLASSES - 2], {"label": f"({len(rest):,} more)", **totals}]
    table = [
        {key: key for key in keys},
        *({key: f"{one[key]:,}" for key in keys} for one in classes),
    ]
    widths = {key: max(len(row[key]) for row in table) + 2 for key in keys}
    # The label comes last, so that its width, in any script, moves nothing.
    for row, label in zip(table, ["class", *(one["label"] for one in classes)], strict=True):
        yield "".join(row[key].rjust(widths[key]) for key in keys) + f"  {listing([str(label)])}"
