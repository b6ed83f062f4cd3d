"""From flags and files to an estimator.

`_prepare` lists the steps, and returns the `FitPlan`. The other modules each settle one matter: the
columns, the target, an event, a graph file, and the flags of a study.
"""
