"""The options with which `sweep` and `compare` describe a model of a file."""

from collections.abc import Callable

import click

from glmnet_bridge.cli.options import Command, grouped, split_numbers


def _column(names: str, help: str, multiple: bool = False) -> Callable[[Command], Command]:
    return click.option(*names.split(), metavar="COLUMN", multiple=multiple, help=help)


#: The command receives `roles`, the fields of `Roles`.
role_options = grouped(
    "roles",
    {
        "outcome": _column(
            "--outcome --time outcome",
            "What to predict; for cox, the time. Repeat it for mgaussian or for counts of classes.",
            multiple=True,
        ),
        "family": click.option(
            "--family",
            metavar="NAME",
            help="gaussian (the default), binomial, poisson, multinomial, mgaussian, cox, gamma, probit, "
            "'tweedie(power=1.5)' and others.",
        ),
        "event": click.option(
            "--event",
            metavar="TEXT",
            help="For binomial, the class to predict. For cox, the 0/1 column of events, or COLUMN=LABEL.",
        ),
        "start": _column("--start", "For cox, when each row begins."),
        "strata": _column("--strata", "For cox, groups with baseline hazards of their own."),
        "weights": _column("--weights", "The rows' weights."),
        "offset": _column("--offset", "Added to the linear predictor."),
        "exposure": _column("--exposure", "Its log is added to the linear predictor."),
        "foldid": _column("--fold-column --foldid foldid", "The rows' folds, in place of random ones."),
        "drop": _column("--drop", "Leave this column out. Repeat it for more.", multiple=True),
        "formula": click.option("--formula", help="Such as 'y ~ age + C(region)'. By default, every column."),
        "drop_missing": click.option(
            "--drop-missing", is_flag=True, default=None, help="Leave out the rows that have a missing value."
        ),
    },
)

#: The command receives `fitting`, keyword arguments of `alpha_sweep`.
fitting_options = grouped(
    "fitting",
    {
        "alphas": click.option(
            "--alphas",
            callback=split_numbers,
            metavar="LIST",
            help="0 is ridge, 1 the lasso. Default: 0,0.5,1.",
        ),
        "type_measure": click.option(
            "--measure", "type_measure", metavar="NAME", help="mse, rmse, mae, deviance, class, auc or C."
        ),
        "nfolds": click.option("--folds", "--nfolds", "nfolds", type=int, help="Default: 10."),
        "seed": click.option("--seed", type=int, help="Draws the folds that R draws after set.seed."),
        "relax": click.option("--relax", is_flag=True, default=None, help="Also try unpenalised refits."),
        "lambdas": click.option(
            "--lambdas", callback=split_numbers, metavar="LIST", help="In place of glmnet's own grid."
        ),
        "lambda_min_ratio": click.option("--lambda-min-ratio", type=float, help="Where the grid ends."),
        "standardize": click.option("--standardize/--no-standardize", default=None, help="Default: on."),
        "type_multinomial": click.option("--type-multinomial", type=click.Choice(["ungrouped", "grouped"])),
        "cox_ties": click.option("--cox-ties", type=click.Choice(["breslow", "efron"])),
        "thresh": click.option("--thresh", type=float, help="The convergence tolerance."),
        "maxit": click.option("--maxit", type=int, help="The most passes over a path."),
    },
)
