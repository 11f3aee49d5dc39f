"""Sixty courses by 50,000 simulated students, with 40% blanks."""

import polars as pl

from knowtree import forecast
from tests.grade_builders import marks
from tests.server import peak_bytes


def test_fit_and_both_kinds_of_forecast_stay_within_2_gb(tmp_path):
    (rows := marks(50_000, 60, blank=0.4)).write_csv(tmp_path / "t.csv")
    assert peak_bytes("grades fit t.csv --out m", tmp_path) < 2e9
    model = forecast.load(tmp_path / "m")
    for method in ("gaussian", "two-class"):
        forecast.save(model.model_copy(update={"method": method}), tmp_path / "m")
        assert peak_bytes("grades forecast m t.csv --out f.csv", tmp_path) < 2e9
        chances = pl.read_csv(tmp_path / "f.csv")["probability"]
        assert chances.is_between(0, 1).sum() == rows.null_count().sum_horizontal().item()
