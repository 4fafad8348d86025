"""A run as plain text, for the terminal."""

import textwrap
from collections.abc import Mapping, Sequence

import pandas as pd

from tsuga.compare.comparison import Comparison, indistinguishable
from tsuga.record.record import Record
from tsuga.report.context import QUESTIONS, Context
from tsuga.report.verdict import judge
from tsuga.results import ENSEMBLE
from tsuga.wording import count, lines, listing, percent

_WIDTH = 100
_PREDICTIVE = {"elpd_loo": 1, "se_elpd_loo": 1, "p_loo": 1, "elpd_diff": 1, "se_diff": 1}
_PREDICTIVE |= {"weight_stacking": 3, "n_high_k": 0, "n_repaired": 0}
_CRITERIA = dict.fromkeys(("aic", "bic", "dic", "p_dic", "waic", "p_waic"), 1)
_CRITERIA |= {"weight_akaike": 2, "weight_pseudo_bma": 2}
_SAMPLER = {"rhat_max": 3, "ess_bulk_min": 0, "ess_tail_min": 0, "divergences": 0}
_SAMPLER |= {"treedepth_hits": 0, "ebfmi_min": 2}


def _wrap(text: str, indent: int = 2) -> str:
    return "\n".join(
        textwrap.fill(line, _WIDTH, subsequent_indent=" " * indent, break_on_hyphens=False)
        for line in text.splitlines()
    )


def show(table: pd.DataFrame, decimals: Mapping[str, int], missing: str = "undefined") -> str:
    """The first column as labels, then the named columns rounded, then any warnings."""
    labels = table.iloc[:, 0].astype(str)
    cells = {
        name: [missing if pd.isna(v) else f"{v:z.{places}f}" for v in table[name]]
        for name, places in decimals.items()
    }
    text = [pd.DataFrame(cells, index=labels.tolist()).to_string()]
    notes = zip(labels, table.get("warning", [""] * len(table)), strict=True)
    return "\n".join(text + [_wrap(f"Warning for {name}: {note}") for name, note in notes if note])


def undefined_reason(comparison: Sequence[Comparison]) -> str:
    reasons = []
    if any(pd.isna(line.aic) and line.family != "own" for line in comparison):
        reasons.append(
            "AIC and BIC are undefined with partially pooled effects, which have no fixed number "
            "of free parameters."
        )
    if any(line.family == "own" for line in comparison):
        reasons.append(
            "AIC, BIC and DIC are undefined for your own program, known only by its draws."
        )
    if any(pd.isna(line.waic) for line in comparison):
        reasons.append("WAIC is undefined where a held-out unit has several effects of its own.")
    return " ".join(reasons)


def run_summary(record: Record) -> str:
    context, sampler = Context.of(record), record.request.sampler
    comparison = record.findings.table("comparison").drop(columns="warning")
    presets = [fit.model for fit in record.built_in if not fit.model.text]
    used = {p.role: p.prior for model in presets for p in model.parameters if p.prior}
    priors = "; ".join(f"{role} ~ {prior}" for role, prior in used.items())
    scale = f"{context.link.name} of {context.rate}"
    formulas = [_wrap(str(fit), 4) for fit in record.best_of_each_structure() if fit.model.text]
    parts = [
        _wrap(record.survey.describe()),
        _wrap(f"Priors ({scale}, slopes per standard deviation): {priors}") if priors else "",
        *formulas,
        _wrap(f"Prediction, by {context.scoring} (higher elpd is better)")
        + f"\n{show(comparison, _PREDICTIVE)}",
        f"Other criteria (lower is better) and weights\n{show(comparison, _CRITERIA)}\n"
        + _wrap(undefined_reason(record.findings.comparison)),
        f"Sampling ({sampler.chains} chains of {sampler.draws:,} draws)\n"
        + show(comparison, _SAMPLER),
        f"Verdict\n{_wrap(str(judge(record)))}",
    ]
    return "\n\n".join(part.rstrip() for part in parts if part)


def _heading(record: Record) -> str:
    simulated = " (SIMULATED data)" if record.survey.simulated else ""
    return f"Fitted to {record.survey.source}{simulated}"


def cv_summary(table: pd.DataFrame, record: Record) -> str:
    scheme = table["scheme"].iloc[0]
    columns = {"elpd": 1, "se": 1, "elpd_diff": 1, "se_diff": 1, "weight_stacking": 3}
    rows, labels = record.survey.rows, record.request.labels
    groups = (
        f" The groups are by {labels.name(rows.title(rows.grouping))}."
        if scheme in ("group", "future")
        else ""
    )
    text = [_heading(record), f"Scheme {scheme}: {QUESTIONS[scheme]}"]
    text.append(f"Each {labels.name(rows.unit_name)} is scored on its own.{groups}")
    text += filter(None, [table.attrs.get("account"), show(table.drop(columns="scheme"), columns)])
    best, *rest = (line for line in record.findings.cv if line.scheme == scheme)
    if tied := [line.model for line in rest if indistinguishable(line.elpd_diff, line.se_diff)]:
        text.append(_wrap(f"The data cannot tell {best.model} from {', '.join(tied)}."))
    if left_out := [name for name in record.fits if name not in set(table["model"])]:
        text.append(
            _wrap(
                f"Left out: {', '.join(left_out)}. An unpooled model has no estimate for an unseen "
                "group, and --models leaves out those that it does not name."
            )
        )
    return "\n".join(text)


def evidence_summary(table: pd.DataFrame, record: Record) -> str:
    columns = {"log_evidence": 2, "error": 2, "log_bayes_factor": 2, "probability": 3}
    moved = {"log_bayes_factor_half": 2, "log_bayes_factor_double": 2}
    moved |= {"probability_half": 3, "probability_double": 3}
    winners = {table[f"probability{s}"].idxmax() for s in ("", "_half", "_double")}
    stable = "stays the same" if len(winners) == 1 else "changes, so the priors decide it"
    return (
        f"{_heading(record)}\nEvidence, with equal prior odds; "
        f"Bayes factors are against {table['model'].iloc[0]}\n"
        f"{show(table, columns)}\n\nWith every prior scale halved and doubled\n"
        f"{show(table.drop(columns='warning'), moved)}\nThe most probable model {stable}."
    )


def recovery_summary(table: pd.DataFrame, record: Record) -> str:
    hits = table[table["true_model"] == table["chosen_model"]]
    cells = hits["share"].map("{:.2f}".format) + hits["se"].map(" ± {:.2f}".format)
    grid = hits.assign(cell=cells).pivot(index="true_model", columns="criterion", values="cell")
    grid = grid.reindex(
        index=hits.loc[hits["criterion"] == "loo", "true_model"], columns=hits["criterion"].unique()
    )
    scale = table["scale"].iloc[0]
    size = "" if scale == 1 else f", with {scale:g} times the plots,"
    text = [
        _heading(record),
        f"Share of {table['surveys'].iloc[0]} simulated surveys per model{size} in which the true "
        "model was chosen",
        grid.rename_axis(index=None, columns=None).fillna("undefined").to_string(),
        "AIC and BIC choose only among the models that have them. LOO here is plain PSIS.",
    ]
    if failed := table.loc[table["criterion"] == "loo", "unconverged"].sum():
        text.append(f"Warning: {failed} of the fits failed their convergence checks.")
    return "\n".join(text)


def forecast_summary(table: pd.DataFrame, record: Record, most: int = 20) -> str:
    stacked = table[table["model"] == ENSEMBLE]
    columns = {"trials": 0, "mean": 2, "lower": 0, "upper": 0}
    columns |= dict.fromkeys(("probability", "probability_lower", "probability_upper"), 4)
    labelled = stacked.assign(model="line " + stacked["line"].astype(str))
    text = [
        _heading(record),
        f"The ensemble's deaths and probability of dying, with {percent(record.request.level)} "
        f"intervals, in {count(len(stacked), 'row')}"
        + (f" (the first {most})" if len(stacked) > most else ""),
        show(labelled.head(most).drop(columns="warning", errors="ignore"), columns),
    ]
    if len(new := stacked[stacked["unseen_group"]]):
        text.append(
            _wrap(
                f"Unseen groups ({lines(new['line'].tolist())}): {listing(new['note'].unique())}."
            )
        )
    if len(outside := stacked[stacked["outside_range"]]):
        text.append(
            "Warning: a predictor is outside the survey's range at "
            f"{lines(outside['line'].tolist())}."
        )
    if "warning" in stacked:
        text.append(_wrap(f"Warning: {stacked['warning'].iloc[0]}."))
    return "\n".join(text)


def scenario_summary(table: pd.DataFrame, record: Record, most: int = 30) -> str:
    context, stacked = Context.of(record), table[table["model"] == ENSEMBLE]
    by = table.columns[1] if table.columns[1] != "baseline" else None
    shown = (table if by is None else stacked.drop(columns="model")).head(most)
    numbers = dict.fromkeys(("baseline", "changed", "difference", "lower", "upper"), 2)
    shown = shown.assign(**{name: 100 * shown[name] for name in numbers})
    whose = "" if by is None else f" by {context.labels.name(by)}, from the ensemble"
    outside, rows = stacked["rows_outside_range"].sum(), stacked["rows"].sum()
    text = [
        _heading(record),
        _wrap(
            f"Expected {context.rate} of the survey's own trees{whose}, in percent, with the "
            f"{context.level} interval of the difference"
            + (f" (the first {most} lines)" if len(stacked) > most else "")
        ),
        show(shown, numbers),
        _wrap(
            f"The change takes {outside:,} of {count(rows, 'row')} outside the surveyed range of a "
            "predictor. The models describe associations, so this is a forecast only if they are "
            "causes."
        ),
    ]
    return "\n".join(text)


def batch_summary(table: pd.DataFrame) -> str:
    parts = []
    for row in table.to_dict("records"):
        text = [f"{row['value']}: {row['status']}", row["account"]]
        if row["status"] == "done":
            text += [
                f"Largest R-hat {row['rhat_max']:.3f}, least bulk ESS {row['ess_bulk_min']:.0f}, "
                f"divergences {row['divergences']:.0f}",
                row["verdict"],
            ]
        parts.append(_wrap("\n".join(filter(None, [*text, row["warning"]]))))
    return "\n\n".join(parts)
