"""The one place where an estimator, the chart review and the negative controls become rows and verdicts."""
