"""Customers and their orders, from two files: each customer's orders become one object, a bag."""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import graphlearn as gl

BASKETS = {
    "family": ["nappies", "cereal", "milk", "coffee"],
    "student": ["noodles", "beer", "cereal", "coffee"],
    "retired": ["seeds", "tea", "milk", "coffee"],
}
rng = np.random.default_rng(0)
household, income = rng.choice(list(BASKETS), 500), rng.lognormal(3.5, 0.4, 500).round()
orders = [
    {
        "customer": customer,
        "item": str(rng.choice(BASKETS[household[customer]])),
        "paid": None if rng.random() < 0.1 else round(income[customer] * rng.gamma(6) / 20, 2),
    }
    for customer in range(500)
    for _ in range(rng.poisson(8))
]
# A survey reached only the first 350 customers.
customers = pl.DataFrame({"customer": range(500), "household": household, "income": income})
customers = customers.with_columns(pl.when(pl.col("customer") < 350).then(pl.exclude("customer")))

with tempfile.TemporaryDirectory() as folder:
    files = [Path(folder, "customers.csv"), Path(folder, "orders.csv")]
    customers.write_csv(files[0])
    pl.DataFrame(orders).write_csv(files[1])
    table = gl.read_table(files, on="customer", nest=[files[1]]).drop("customer")
print("The first customer's orders begin:", table["orders"][0].to_list()[:2])

network = gl.GaussianNetwork().fit(table)
filled = network.impute(table)[350:]
print(f"Households right: {np.mean(filled['household'].to_numpy() == household[350:]):.0%}")
guesses = filled["income"].to_numpy(), np.median(income[:350])
error, spread = (np.abs(guess - income[350:]).mean() for guess in guesses)
print(f"Incomes are off by {error:.1f} on average, where the median is off by {spread:.1f}.")

newcomer = {"orders": [{"item": "noodles", "paid": 4.2}, {"item": "beer"}]}
print("After two orders, a newcomer looks like a", network.predict([newcomer], "household")[0])
likely = network.predict([{"household": "retired"}], "orders")[0]
print("A retired customer's orders might hold", sorted({order["item"] for order in likely}))
