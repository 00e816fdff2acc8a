"""Writes the Parquet file and the workbooks of the tests. It needs pyarrow, openpyxl and odfpy."""

from datetime import UTC, date, datetime
from decimal import Decimal

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

DAYS = [date(2024, 3, 1), date(2024, 2, 29), date(2024, 2, 28), date(2024, 2, 27)]
LEVELS = [1.125, None, -2.0, 1234.5]
SKIES = ["sun", "rain", None, "sun"]

table = pa.table(
    {
        "day": DAYS,
        "level": LEVELS,
        "sky": SKIES,
        "single": pa.array(LEVELS, pa.float32()),
        "exact": [None if level is None else Decimal(level) for level in LEVELS],
        "at": pa.array([datetime(2024, 1, 1, hour, tzinfo=UTC) for hour in range(4)]),
        "lists": [[1], [], [2, 3], None],
    }
)
pq.write_table(table, "gauge.parquet", compression="zstd", row_group_size=3, store_schema=False)

book = openpyxl.Workbook()
book.active.append(["Notes on the gauge"])
sheet = book.create_sheet("Readings")
for row in [["Gauge readings"], [], ["day", "level", "sky"], *zip(DAYS, LEVELS, SKIES)]:
    sheet.append(row)
book.save("gauge.xlsx")

pd.DataFrame({"day": DAYS, "level": LEVELS, "sky": SKIES}).to_excel("gauge.ods", index=False)
