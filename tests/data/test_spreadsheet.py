import csv

import numpy as np
import pandas as pd

from tsuga.spreadsheet import read_csv, write_csv

LABELS = ["0101", "101", "None", "NA", "1.10", "=1+1", "-a", "@x", "'quoted", "'=1", "a,\rb", "é"]


def test_labels_and_floats_come_back_exactly(tmp_path):
    values = np.random.default_rng(1).normal(size=len(LABELS)) * 10.0 ** np.arange(-6, 6)
    values[3] = np.nan
    frame = pd.DataFrame({"=label": LABELS, "value": values, "code": ["007"] * len(LABELS)})
    write_csv(frame, tmp_path / "t.csv")
    back = read_csv(tmp_path / "t.csv", text=["=label", "code"])
    pd.testing.assert_frame_equal(back, frame, check_exact=True)


def test_no_text_cell_starts_a_formula(tmp_path):
    write_csv(pd.DataFrame({"+a": pd.Categorical(["=1+1", "-a"]), "b": [-1.5, 2]}), tmp_path / "t")
    with (tmp_path / "t").open(newline="") as file:
        assert list(csv.reader(file)) == [["'+a", "b"], ["'=1+1", "-1.5"], ["'-a", "2.0"]]
