"""From a raw clinical table, gaps and all, to one patient's explanation and the test to order.

The patients are simulated. The figures are saved in the current folder.
"""

import datetime

import numpy as np
import polars as pl
from scipy.special import expit
from sklearn.metrics import log_loss, roc_auc_score

import graphlearn as gl

rng = np.random.default_rng(0)
n = 1200
severity, age = rng.normal(size=n), rng.uniform(20, 90, n).round()
lactate = np.exp(0.5 + 0.35 * severity + 0.3 * rng.normal(size=n)).round(1)
temperature = (37.4 + 0.3 * severity + rng.normal(size=n)).round(1)
smoker = rng.random(n) < 0.3
risk = 2.5 * np.log(lactate) + 0.35 * (temperature - 37) ** 2 + (age - 55) / 25 * (1 + 2 * smoker)
outcome = np.where(rng.random(n) < expit(risk - 3), "intensive care", "home")


def measured(values, share):
    return pl.Series(values).scatter(np.flatnonzero(rng.random(n) > share), None)


first_day = datetime.date(2024, 1, 1)
patients = pl.DataFrame(
    {
        "admitted": [first_day + datetime.timedelta(int(d)) for d in rng.integers(365, size=n)],
        "age": age,
        "smoker": measured(smoker, 0.85),
        "ward": measured(rng.choice(["medical", "surgical", "emergency"], n), 0.95),
        "temperature [°C]": measured(temperature, 0.9),
        "pulse": measured((85 + 12 * severity + 8 * rng.normal(size=n)).round(), 0.9),
        "lactate [mmol/L]": measured(lactate, 0.6),
    }
)
known, new = patients[:900], patients[900:]

model = gl.AdditiveClassifier().fit(known, outcome[:900])
chances = model.predict_proba(new)[:, 1]
print(f"Held-out AUC {roc_auc_score(outcome[900:], chances):.3f}", end=", ")
print(f"log loss {log_loss(outcome[900:], chances):.3f}\n\nWhat matters:")
for term in np.argsort(-model.importances_)[:5]:
    print(f"  {model.term_names_[term]:<20}{model.importances_[term]:.2f}")

# The patient for whom one more measurement would settle most.
worth = model.measurement_value(new)
row = int(worth.max(axis=1).argmax())
print(f"\nPatient {row} has a {chances[row]:.0%} chance of intensive care:")
cells = new.row(row, named=True)
for name, part in zip(model.term_names_, model.contributions(new)[row], strict=True):
    cell = "missing, so inferred" if cells.get(name, "") is None else cells.get(name, "")
    print(f"  {name:<20}{part:+.2f}  {cell}")
print(f"The test to order next: {new.columns[worth[row].argmax()]}")

gl.plot.components(model).savefig("clinical_components.png")
gl.plot.explanation(model, new, row).savefig("clinical_explanation.png")
print("\nSaved clinical_components.png and clinical_explanation.png")
