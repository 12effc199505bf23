"""`glmnet-bridge demo`."""

import tempfile
import textwrap
from functools import partial
from pathlib import Path

import click

import glmnet_bridge as gb
from glmnet_bridge.cli.options import engine_option

_KNOWN, _LEAK = ["boat_age", "coverage", "prior_cost"], "repair_reported"


@click.command()
@engine_option
def demo(engine: str) -> None:
    """Run the whole workflow on simulated watercraft policies. It leaves no files, and can be rerun."""
    policies = gb.simulate_watercraft()
    target = gb.Target("repair_cost", "one policy", "12 months after renewal", "renewal")
    with tempfile.TemporaryDirectory() as folder:
        new_study = partial(gb.Study, policies, target, id="policy_id", ledger=Path(folder, "ledger.sqlite"))
        _step(f"1. The target, in {len(policies):,} simulated policies", f"Predict {target}.")
        _step(f"2. A first try declares {_LEAK} known at renewal", new_study([*_KNOWN, _LEAK]).audit())
        study = new_study(_KNOWN, [_LEAK])
        _step("3. It is a leak: it is recorded later. Without it", f"{study}\n{study.audit().headline}")
        _step(
            "4. Ridge, elastic net and lasso, by cross-validation on the same folds",
            study.tune(engine=engine),
        )
        _step("5. One assessment, on rows that took no part", study.assess())
        study.tune([0.25], engine=engine)
        try:
            study.assess()
        except gb.HoldoutError as refusal:
            _step(
                "6. Would alpha 0.25 have done better? A second look is refused",
                textwrap.fill(str(refusal), 100),
            )
    click.echo("On your own data, start with: glmnet-bridge init FILE --outcome COLUMN")


def _step(title: str, result: object) -> None:
    click.secho(title, bold=True)
    click.echo(f"{result}\n")
