"""A run as plain text, for the terminal."""

import textwrap
from collections.abc import Mapping

import pandas as pd

from tsuga.report.context import ENSEMBLE, QUESTIONS, Context, Tables
from tsuga.report.verdict import indistinguishable, judge
from tsuga.validation.splits import FOLDS
from tsuga.wording import count, lines

_WIDTH = 100
_PREDICTIVE = {"elpd_loo": 1, "se_elpd_loo": 1, "p_loo": 1, "elpd_diff": 1, "se_diff": 1}
_PREDICTIVE |= {"weight_stacking": 3, "n_high_k": 0, "n_repaired": 0}
_CRITERIA = dict.fromkeys(("aic", "bic", "dic", "p_dic", "waic", "p_waic"), 1)
_CRITERIA |= {"weight_akaike": 2, "weight_pseudo_bma": 2}
_SAMPLER = {"rhat_max": 3, "ess_bulk_min": 0, "ess_tail_min": 0, "divergences": 0}


def _wrap(text: str) -> str:
    return "\n".join(
        textwrap.fill(line, _WIDTH, subsequent_indent="  ", break_on_hyphens=False)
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


def undefined_reason(comparison: pd.DataFrame) -> str:
    reasons = []
    if comparison.loc[comparison["family"] != "own", "aic"].isna().any():
        reasons.append(
            "AIC and BIC are undefined with partially pooled effects, which have no fixed number "
            "of free parameters."
        )
    if (comparison["family"] == "own").any():
        reasons.append(
            "AIC, BIC and DIC are undefined for your own program, known only by its draws."
        )
    return " ".join(reasons)


def leave_out_method(pointwise: pd.DataFrame, context: Context) -> str:
    if (pointwise["method"] == "kfold").any():
        return f"{FOLDS}-fold cross-validation, since too many {context.unit}s had a high Pareto k"
    return f"leaving out one {context.unit} at a time"


def run_summary(tables: Tables, context: Context) -> str:
    comparison = tables["comparison"].drop(columns="warning")
    priors = "; ".join(f"{name} ~ {prior}" for name, prior in context.priors.items())
    parts = [
        _wrap(context.account),
        _wrap(f"Priors (logit of {context.rate}, slopes per standard deviation): {priors}"),
        f"Prediction, by {leave_out_method(tables['pointwise'], context)} (higher elpd is better)\n"
        + show(comparison, _PREDICTIVE),
        f"Other criteria (lower is better) and weights\n{show(comparison, _CRITERIA)}\n"
        + _wrap(undefined_reason(comparison)),
        f"Sampling ({context.chains} chains of {context.draws:,} draws)\n"
        + show(comparison, _SAMPLER),
        f"Verdict\n{_wrap(str(judge(tables, context)))}",
    ]
    return "\n\n".join(part.rstrip() for part in parts)


def _heading(context: Context) -> str:
    return f"Fitted to {context.source}" + (" (SIMULATED data)" if context.simulated else "")


def cv_summary(table: pd.DataFrame, context: Context) -> str:
    scheme = table["scheme"].iloc[0]
    columns = {"elpd": 1, "se": 1, "elpd_diff": 1, "se_diff": 1, "weight_stacking": 3}
    text = [_heading(context), f"Scheme {scheme}: {QUESTIONS[scheme]}"]
    text += filter(None, [table.attrs.get("account"), show(table.drop(columns="scheme"), columns)])
    tied = table.loc[indistinguishable(table["elpd_diff"], table["se_diff"]), "model"]
    if len(tied) > 1:
        text.append(_wrap(f"The data cannot tell {tied.iloc[0]} from {', '.join(tied.iloc[1:])}."))
    if left_out := [name for name in context.models if name not in set(table["model"])]:
        text.append(
            _wrap(
                f"Left out: {', '.join(left_out)}. An unpooled model has no estimate for an unseen "
                "group, and --models leaves out those that it does not name."
            )
        )
    return "\n".join(text)


def evidence_summary(table: pd.DataFrame, context: Context) -> str:
    columns = {"log_evidence": 2, "error": 2, "log_bayes_factor": 2, "probability": 3}
    moved = {"log_bayes_factor_half": 2, "log_bayes_factor_double": 2}
    moved |= {"probability_half": 3, "probability_double": 3}
    winners = {table[f"probability{s}"].idxmax() for s in ("", "_half", "_double")}
    stable = "stays the same" if len(winners) == 1 else "changes, so the priors decide it"
    return (
        f"{_heading(context)}\nEvidence, with equal prior odds; "
        f"Bayes factors are against {table['model'].iloc[0]}\n"
        f"{show(table, columns)}\n\nWith every prior scale halved and doubled\n"
        f"{show(table.drop(columns='warning'), moved)}\nThe most probable model {stable}."
    )


def recovery_summary(table: pd.DataFrame, context: Context) -> str:
    hits = table[table["true_model"] == table["chosen_model"]]
    cells = hits["share"].map("{:.2f}".format) + hits["se"].map(" ± {:.2f}".format)
    grid = hits.assign(cell=cells).pivot(index="true_model", columns="criterion", values="cell")
    grid = grid.reindex(
        index=hits.loc[hits["criterion"] == "loo", "true_model"], columns=hits["criterion"].unique()
    )
    text = [
        _heading(context),
        f"Share of {table['surveys'].iloc[0]} simulated surveys a model, with "
        f"{table['scale'].iloc[0]:g} times the plots, in which the true model was chosen",
        grid.rename_axis(index=None, columns=None).fillna("undefined").to_string(),
        "AIC and BIC choose only among the models that have them. LOO here is plain PSIS.",
    ]
    if failed := table.loc[table["criterion"] == "loo", "unconverged"].sum():
        text.append(f"Warning: {failed} of the fits failed their convergence checks.")
    return "\n".join(text)


def forecast_summary(table: pd.DataFrame, context: Context, most: int = 20) -> str:
    stacked = table[table["model"] == ENSEMBLE]
    columns = {"trials": 0, "mean": 2, "lower": 0, "upper": 0}
    columns |= dict.fromkeys(("probability", "probability_lower", "probability_upper"), 4)
    labelled = stacked.assign(model="line " + stacked["line"].astype(str))
    text = [
        _heading(context),
        f"The ensemble's deaths and probability of dying, with 90% intervals, in "
        f"{count(len(stacked), 'row')}" + (f" (the first {most})" if len(stacked) > most else ""),
        show(labelled.head(most).drop(columns="warning", errors="ignore"), columns),
    ]
    if len(new := stacked[stacked["unseen_group"]]):
        text.append(_wrap(f"Unseen groups ({lines(new['line'].tolist())}): {new['note'].iloc[0]}."))
    if len(outside := stacked[stacked["outside_range"]]):
        text.append(
            "Warning: a predictor is outside the survey's range at "
            f"{lines(outside['line'].tolist())}."
        )
    if "warning" in stacked:
        text.append(_wrap(f"Warning: {stacked['warning'].iloc[0]}."))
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
