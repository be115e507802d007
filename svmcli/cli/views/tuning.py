"""What `svm tune` shows: the ranked candidates, a heat map and the winner."""

from typing import Any

from svmcli.cli.messages import printable, say
from svmcli.cli.output import Columns, Output, write_json
from svmcli.cli.tables import cell, console, percent, show_line, show_table
from svmcli.io.names import counted
from svmcli.reports.metrics import LOWER_IS_BETTER
from svmcli.selection.grid import FIELDS, as_options
from svmcli.selection.judging import sign_of
from svmcli.selection.race import Candidate
from svmcli.selection.search import Tuning

USUAL_ROWS = 5
SHARES = ("accuracy", "balanced_accuracy")
TITLES = {"lam": "lambda", "learn_relevance": "relevance", "class_weight": "weights"}
UNSET = {"scale": "auto", "learn_relevance": "no", "loss": "hinge"}
# Viridis, which colour-blind readers can order too; from the winner down.
SHADES = (
    "black on #fde725",
    "black on #7ad151",
    "black on #22a884",
    "white on #2a788e",
    "white on #414487",
    "white on #440154",
)


def show_tuning(tuning: Tuning, showing: Output) -> None:
    if showing.format == "json":
        write_json(tuning.as_dict())
    elif showing.format == "csv":
        showing.write_csv([_candidate_columns(tuning)])
    else:
        _show_tables(tuning, showing)
    if tuning.score is not None and len(tuning.candidates) > 1:
        say("The winner was picked for this score, so it is optimistic. Check it on new rows.")


def _candidate_columns(tuning: Tuning) -> Columns:
    ranked = tuning.candidates
    return {
        "rank": list(range(1, len(ranked) + 1)),
        **{name: [entry.settings.get(name) for entry in ranked] for name in _fields(ranked)},
        "score": [entry.score for entry in ranked],
        "folds": [entry.folds for entry in ranked],
    }


def _show_tables(tuning: Tuning, showing: Output) -> None:
    show_line()
    summary = ""
    if folds := tuning.candidates[0].folds:
        _show_ranking(tuning, showing.limit(USUAL_ROWS))
        _show_heat_map(tuning)
        score = cell(_score(tuning.metric, tuning.score))
        summary = f"Score  {tuning.metric} {score}, the mean of {counted(folds, 'fold')}\n"
    # On one line however long, so that it can be copied.
    print(f"Best   {printable(as_options(tuning.best))}\n{summary}", end="")


def _show_ranking(tuning: Tuning, limit: int) -> None:
    tried = [entry for entry in tuning.candidates if entry.folds]
    shown = tried[:limit]
    # What all of them share is in the Best line, and would crowd the screen.
    names = [
        name
        for name in _fields(shown)
        if name in ("kernel", "C", "gamma") or len({e.settings.get(name) for e in shown}) > 1
    ]
    rows = [
        [
            rank,
            *(_worded(name, entry.settings.get(name)) for name in names),
            _score(tuning.metric, _comparable(tuning, entry)),
            entry.folds,
        ]
        for rank, entry in enumerate(shown, 1)
    ]
    header = ["rank", *map(_title, names), tuning.metric, "folds"]
    show_table(header, rows, more=len(tried) - len(shown), noun="candidate")
    show_line()


def _show_heat_map(tuning: Tuning) -> None:
    """C (or what replaces it) by gamma, with all else as in the best candidate that has both."""
    from rich.table import Table
    from rich.text import Text

    best = next((entry.settings for entry in tuning.candidates if "gamma" in entry.settings), {})
    axis = next((name for name in ("C", "lam", "nu") if name in best), "")
    fixed = {name: value for name, value in best.items() if name not in (axis, "gamma")}
    cells = {
        (entry.settings[axis], entry.settings["gamma"]): entry
        for entry in tuning.candidates
        if axis and entry.folds and entry.settings.keys() == best.keys()
        if fixed.items() <= entry.settings.items()
    }
    if len(cells) < 2:
        return
    costs = sorted({cost for cost, _ in cells})
    gammas = sorted({gamma for _, gamma in cells}, key=lambda g: (isinstance(g, str), g))
    gaps = sorted(entry.behind for entry in cells.values() if entry.behind is not None)
    texts = {key: _cell_text(tuning, entry) for key, entry in cells.items()}
    width = 1 + max(map(len, [*texts.values(), *map(_short, gammas)]))
    labels = max(len(_short(cost)) for cost in costs) + 1
    per_table = max(1, (console().width - labels) // width)

    settings = ", ".join(_stated(name, value) for name, value in fixed.items())
    unit = " in %" if tuning.metric in SHARES else ""
    show_line(
        f"{tuning.metric}{unit} by {_title(axis)} (down) and gamma (across), {settings}", "bold"
    )
    for start in range(0, len(gammas), per_table):
        part = gammas[start : start + per_table]
        table = Table.grid()
        table.add_row("", *(_short(gamma).rjust(width - 1) for gamma in part))
        for cost in costs:
            row = (
                Text(texts[key].rjust(width), _shade(cells[key].behind, gaps))
                if (key := (cost, gamma)) in cells
                else Text(". ".rjust(width), "dim")
                for gamma in part
            )
            table.add_row(_short(cost).rjust(labels - 1) + " ", *row)
        console().print(table)
    show_line(
        "* best   ( ) dropped early: the best score less its deficit then   . not tried", "dim"
    )
    show_line()


def _cell_text(tuning: Tuning, entry: Candidate) -> str:
    if entry.score is None:
        return ". "
    winner = tuning.candidates[0]
    text = _compact(tuning.metric, _comparable(tuning, entry) or 0.0)
    if entry.folds < winner.folds:
        return f"({text})"
    return text + ("*" if entry is winner else " ")


def _comparable(tuning: Tuning, entry: Candidate) -> float | None:
    """Some folds are easier than others, so a dropped candidate is placed by how far it trailed."""
    if entry.behind is None or tuning.score is None or entry.folds == tuning.candidates[0].folds:
        return entry.score
    return tuning.score - sign_of(tuning.metric) * entry.behind


def _worded(name: str, value: Any) -> Any:
    if value is None:
        return UNSET.get(name)
    return "yes" if value is True else "squared" if value == "squared-hinge" else value


def _stated(name: str, value: Any) -> str:
    return _title(name) if value is True else f"{_title(name)} {cell(value)}"


def _compact(metric: str, score: float) -> str:
    """About four characters, so that ten columns fit a terminal."""
    if metric in SHARES:
        return f"{100 * score:.1f}".replace("100.0", "100")
    if metric not in LOWER_IS_BETTER and abs(score) < 1:
        return f"{score:.{3 if score >= 0 else 2}f}".replace("0.", ".")
    text = f"{score:.0f}" if 100 <= abs(score) < 1e5 else f"{score:#.3g}"
    return text.replace("e+0", "e").replace("e-0", "e-").removeprefix("0")


def _shade(behind: float | None, gaps: list[float]) -> str:
    """By rank, so that differences near the top stay visible beside the hopeless corners."""
    if behind is None:
        return "dim"
    share_ahead = gaps.index(behind) / len(gaps)
    return SHADES[int(share_ahead**0.7 * len(SHADES))]


def _score(metric: str, score: float | None) -> Any:
    return percent(score) if metric in SHARES else score


def _fields(candidates: list[Candidate]) -> list[str]:
    return [name for name in FIELDS if any(name in entry.settings for entry in candidates)]


def _title(name: str) -> str:
    return TITLES.get(name, name)


def _short(value: Any) -> str:
    """At most about six characters, for an axis."""
    if isinstance(value, str) or 1 <= value < 1e6:
        return cell(value)
    return f"{value:.2g}" if value >= 0.001 else f"{value:.0e}".replace("e-0", "e-")
