"""R's mice as a peer. It needs Rscript with mice, and pan for two levels."""

import subprocess
import tempfile
from pathlib import Path

import pandas as pd

_SCRIPT = """
suppressMessages(library(mice))
set.seed(0)
tables <- read.csv("holed.csv", stringsAsFactors = TRUE, na.strings = "")
started <- proc.time()
copies <- lapply(split(tables[-1], tables[1]), function(d) {{
  rownames(d) <- NULL
  {prepare}
  complete(mice(d, m = {draws}, printFlag = FALSE{options}), "long")
}})
cat(sum((proc.time() - started)[1:2]))
write.csv(do.call(rbind, copies), "copies.csv", row.names = FALSE)
"""


def mice(
    tables: list[pd.DataFrame], draws: int, options: str = "", prepare: str = ""
) -> tuple[list[list[pd.DataFrame]], float]:
    """The copies of each table, and the CPU seconds that drawing them took.

    ``options`` are arguments of ``mice``, and ``prepare`` is code that comes before it, with the
    table in ``d``.
    """
    with tempfile.TemporaryDirectory() as folder:
        pd.concat(tables, keys=range(len(tables))).droplevel(1).to_csv(Path(folder, "holed.csv"))
        script = _SCRIPT.format(draws=draws, options=options and f", {options}", prepare=prepare)
        Path(folder, "draw.R").write_text(script)
        done = subprocess.run(["Rscript", "draw.R"], cwd=folder, check=True, stdout=subprocess.PIPE)
        stacked = pd.read_csv(Path(folder, "copies.csv"))
    copies = (copy for _, copy in stacked.groupby((stacked[".id"] == 1).cumsum()))
    return [[next(copies) for _ in range(draws)] for _ in tables], float(done.stdout)
