import matplotlib
import numpy as np
import pandas as pd
import pytest

matplotlib.use("agg")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    from matplotlib import pyplot

    pyplot.close("all")


@pytest.fixture
def study():
    """60 samples × 300 features. The first ten follow `dose`, and so `arm` and `level`."""
    random = np.random.default_rng(0)
    dose = random.normal(size=60)
    values = random.normal(size=(60, 300))
    values[:, :10] += np.outer(dose, np.linspace(3, 1, 10) * np.resize([1, -1], 10))
    labels = {
        "dose": dose,
        "arm": (dose > 0).astype(int),
        "level": np.array(["low", "mid", "top"])[np.digitize(dose, [-0.5, 0.5])],
    }
    return pd.DataFrame(values).add_prefix("gene"), labels
