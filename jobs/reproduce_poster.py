"""Draw the fully synthetic design of Chen, Bhattacharya and Keith, and print the poster's four rows."""

import argparse

from textpci_dist import proximal_effect
from textpci_dist.report.digits import rounded
from textpci_dist.simulate.poster import TRUE_EFFECT, poster_tables


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--patients", type=int, default=20_000)
    parser.add_argument("--bootstraps", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()

    line = "{:<11}{:<22}{:<8}{:<17}{}".format
    print(f"True effect: {TRUE_EFFECT}")
    print(line("Pipeline", "Odds ratio interval", "Effect", "95% interval", "Verdict"))
    for name, table in poster_tables(options.patients, options.seed).items():
        results = proximal_effect(
            table,
            treatment="A",
            outcome="Y",
            w=["W"],
            z=["Z"],
            covariates=["C"],
            bootstraps=options.bootstraps,
            seed=options.seed,
            estimator="two_stage",
        )
        effect = results.estimates.filter(method="two_stage").row(0, named=True)
        odds = results.diagnostics.filter(name="odds_ratio").row(0, named=True)
        odds_interval = "infinite" if odds["low"] is None else rounded(None, odds["low"], odds["high"]).interval
        effect_interval = rounded(None, effect["ci_low"], effect["ci_high"]).interval
        print(line(name, odds_interval, f"{effect['estimate']:.3f}", effect_interval, effect["verdict"]))


if __name__ == "__main__":
    main()
