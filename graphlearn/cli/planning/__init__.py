"""From flags and files to an estimator: what each column is, the study, and the plan of a fit."""
