"""Writes one table in the ways of R, pandas, NumPy and Python's csv module. It needs Rscript and pandas.

tables.py FOLDER

A file called `*-xy.csv` has the columns x and y, and one called `*-gap.csv` has a column y with a value missing.
"""

import csv
import os
import subprocess
import sys

import numpy as np
import pandas as pd  # type: ignore[import-untyped]

R_PROGRAM = r"""
d <- data.frame(x = c(1.5, -3, 5), y = c(25, 40, 6))
write.csv(d, "r-csv-xy.csv")
write.csv2(d, "r-csv2-xy.csv")
write.table(d, "r-table-xy.csv")
write.table(d, "r-commas-xy.csv", sep = ",")
write.table(d, "r-tabs-xy.csv", sep = "\t")
write.table(d, "r-no-row-names-xy.csv", row.names = FALSE)
write.table(d, "r-tabs-unquoted.csv", sep = "\t", quote = FALSE)
write.table(d, "r-spaces-unquoted.csv", quote = FALSE)
write.table(d["y"], "r-one-column-unquoted.csv", sep = ",", quote = FALSE)
rownames(d) <- c("Mazda RX4", "Fiat", "Volvo")
write.table(d, "r-named-rows-xy.csv")
write.csv(data.frame(y = c(1.5, NA, 3.5)), "r-gap.csv", row.names = FALSE)
write.table(data.frame(y = c(1.5, NA, 3.5)), "r-table-gap.csv")
"""

os.chdir(sys.argv[1])
subprocess.run(["Rscript", "-e", R_PROGRAM], check=True)

values = np.array([[1.5, 25], [-3, 40], [5, 6]])
np.savetxt("numpy-xy.csv", values, header="x y")
np.savetxt("numpy-commas-xy.csv", values, "%g", ",", header="x,y", footer="the end, at last")
np.savetxt("numpy-tabs-xy.csv", values, "%g", "\t", header='a 5" disk, "new\nx\ty', comments="#")
np.savetxt("numpy-gap.csv", [1.5, np.nan, 3.5], "%g", header="y")
np.savetxt("numpy-no-header.csv", values)

frame = pd.DataFrame(values, columns=["x", "y"])
frame.to_csv("pandas-xy.csv")
frame.to_csv("pandas-german-xy.csv", sep=";", decimal=",", index=False)
frame.to_csv("pandas-quoted-xy.csv", quoting=csv.QUOTE_NONNUMERIC, index_label=False)
pd.DataFrame(values).to_csv("pandas-numbered.csv")
pd.DataFrame({"y": [1.5, None, 3.5]}).to_csv("pandas-gap.csv", index=False)

with open("python-gap.csv", "w", newline="") as file:
    csv.writer(file).writerows([["y"], [1.5], [None], [3.5]])
with open("python-spaces-gap.csv", "w", newline="") as file:
    csv.writer(file, delimiter=" ", quoting=csv.QUOTE_ALL).writerows([["x", "y"], [1, 1.5], [2, None], [3, 3.5]])
