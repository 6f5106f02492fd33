"""A Predictor stored in each released format must keep giving the same predictions. Never rewrite what is stored."""

from pathlib import Path

import pandas as pd
import pytest

from geovista import Predictor, Scene

STORED = Path(__file__).with_name("stored")


@pytest.mark.parametrize("folder", sorted(STORED.glob("predictor*")), ids=lambda path: path.name)
def test_a_predictor_gives_what_it_gave(folder):
    result = Predictor.load(folder).predict(folder / "vectors.csv", Scene.load(STORED / "format1/run/scene"))
    expected = pd.read_csv(folder / "expected.csv", header=[0, 1], index_col=0)
    pd.testing.assert_frame_equal(result, expected, check_dtype=False, check_categorical=False, atol=1e-3)
