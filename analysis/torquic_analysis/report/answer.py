"""The primary endpoint in sentences: what the terminal ends with, and the report begins with."""

from dataclasses import dataclass
from typing import Any

from torquic_analysis.report.tables import AT_LEAST, is_relative
from torquic_analysis.stats import headline, labels, units, verdicts, words
from torquic_analysis.stats.findings import Findings
from torquic_analysis.stats.labels import Labels
from torquic_analysis.stats.study import at_point

#: Of a sweep with more points, only a table gives the answer.
_MOST_POINTS = 6
_SPELT_OUT = {verdicts.CHANCE: "among this many comparisons, it could be chance"}


@dataclass(frozen=True)
class Answer:
    sentence: str
    verdict: str = ""
    #: The values, the seeds, and what qualifies the verdict.
    detail: str = ""
    #: The sweep point in words.
    point: str = ""


def answers(findings: Findings) -> list[Answer]:
    return [each for name in findings.study.primary.variants for each in _of(name, findings)]


def _of(name: str, findings: Findings) -> list[Answer]:
    study, names = findings.study, Labels(findings.study)
    endpoint, row = study.primary, headline.primary(study)
    source = findings.against_primary if endpoint.baseline else study.summary
    own = row.among(source).filter(variant=name)
    what, variant = row.phrase(study), names.variant(name)
    if len(study.points) > _MOST_POINTS and endpoint.baseline:
        counts = own["verdict"].value_counts().sort("count", "verdict", descending=True).rows()
        tally = words.listed(f"{verdict} at {count}" for verdict, count in counts)
        sides = f"{variant} against {names.variant(endpoint.baseline)}"
        return [Answer(f"For {sides}, the {what} is {tally} of {len(study.points)} points.")]
    found = []
    for point in study.points[:_MOST_POINTS]:
        result = next(at_point(own, point).drop_nulls("value").iter_rows(named=True), None)
        if result is None:
            sides = words.listed(map(names.variant, filter(None, [name, endpoint.baseline])))
            parts = f"No seed gave the {what} of {sides}.", verdicts.NO_DATA, ""
        elif endpoint.baseline:
            parts = _compared(result, what, names, findings.precision)
        else:
            bounds = [
                _amount(result, key) for key in ("ci_low", "ci_high") if result[key] is not None
            ]
            amount = AT_LEAST * result["lower_bound"] + _amount(result, "value")
            sentence = f"With {variant}, the {what} was {amount}{_interval(bounds)}."
            parts = sentence, "", f"From {words.counted(result['seeds'], 'seed')}."
        found.append(Answer(*parts, names.point(point)))
    return found


def _compared(
    result: dict[str, Any], what: str, names: Labels, precision: float
) -> tuple[str, str, str]:
    variant, baseline = (names.variant(result[side]) for side in ("variant", "baseline"))
    if not is_relative(result):
        keys = [key for key in ("difference", "ci_low", "ci_high") if result[key] is not None]
        change, *bounds = (_higher(_amount(result, key), result[key]) for key in keys)
    else:
        ratios = [
            r for key in ("ratio", "ratio_low", "ratio_high") if (r := result[key]) is not None
        ]
        change, *bounds = (
            _higher(f"{r - 1:.{0 if abs(r - 1) >= 0.1 else 1}%}", r - 1) for r in ratios
        )
    sentence = f"With {variant}, the {what} was {change} than with {baseline}{_interval(bounds)}."
    values = f"{_amount(result, 'value')} against {_amount(result, 'baseline_value')}"
    detail = [f"{values}, from {words.counted(result['seeds'], 'seed')}"]
    if result["paired_share"] is not None:
        detail.append(f"{result['paired_share']:.0%} of downloads took the same path in both")
    detail += (_SPELT_OUT.get(note, note) for note in (result["note"] or "").split("; "))
    margin = f"\N{PLUS-MINUS SIGN}{100 * precision:g}%"
    if (needed := result["seeds_needed"]) and needed > result["seeds"]:
        detail.append(f"about {needed:,} seeds would narrow the interval to {margin}")
    elif result["seeds"] == 1:
        detail.append("one seed gives no interval, so this may be chance: run 3 or more")
    verdict = "" if result["verdict"] == verdicts.ONE_SEED else result["verdict"]
    return sentence, verdict, " ".join(f"{labels.capital(d)}." for d in detail if d)


def _amount(result: dict[str, Any], key: str) -> str:
    display = units.display(result["metric"])
    return f"{display.number(result[key])}{' ' * (display.unit not in ('', '%'))}{display.unit}"


def _higher(amount: str, sign: float) -> str:
    return f"{amount.lstrip('-')} {'lower' if sign < 0 else 'higher'}"


def _interval(bounds: list[str]) -> str:
    """``16% to 26% lower``, where both bounds lie on one side."""
    for side, order in ((" lower", -1), (" higher", 1)):
        if bounds and all(bound.endswith(side) for bound in bounds):
            near, far = bounds[::order]
            bounds = [near.removesuffix(side), far]
            break
    return f" (95% interval: {' to '.join(bounds)})" if bounds else ""
