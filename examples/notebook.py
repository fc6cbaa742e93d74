# %% [markdown]
# A DataFrame in, a release out. Each `# %%` starts a cell in VS Code, PyCharm or Jupytext. It needs pandas.

# %% A shop whose customers like wine with brie
import numpy as np
import pandas as pd

import ppum_sql

rng = np.random.default_rng(0)
names = [f"product {n}" for n in range(38)] + ["wine", "brie"]
bought = pd.DataFrame(rng.random((4000, len(names))) < 0.12, columns=names)
bought.loc[rng.random(len(bought)) < 0.03, ["wine", "brie"]] = True
sales = bought.stack().loc[lambda is_sold: is_sold].index.to_frame(index=False, name=["receipt", "product"])
sales["quantity"] = rng.integers(1, 5, len(sales))
margins = pd.DataFrame({"product": names, "margin": [*rng.integers(1, 4, 38), 4, 3]})

# %% Which bundles earn the most?
source = ppum_sql.Source(tid="receipt", item="product", qty="quantity", profits=margins, profit="margin")
print(ppum_sql.mine(sales, top_k=3, min_length=2, source=source).to_arrow().to_pandas())

# %% Hide the best one. `sales` stays as it is.
result = ppum_sql.sanitize(sales, [("wine", "brie")], "0.8%", source=source)
print(result)

# %% The release, without the margins
release = result.to_arrow().to_pandas()
print(f"{len(release):,} of {len(sales):,} lines are left, with the columns {list(release.columns)}")

# %% The result stands for the run: export it for the recipient, and keep the report for yourself
exported = ppum_sql.export(result, "release.parquet", overwrite=True)
print("Signed off:", ppum_sql.report(result, "report.html", overwrite=True).ok)
