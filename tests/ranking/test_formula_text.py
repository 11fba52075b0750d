"""Formulas and contrasts are users' text: they mean what they say, and run no code."""

import builtins
from contextlib import suppress
from unittest.mock import patch

import formulaic
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fastfs
from fastfs.design.arguments import DesignArguments
from fastfs.design.build import build_design
from fastfs.design.contrast import Contrast
from fastfs.design.formula import Formula
from fastfs.design.target import Target
from fastfs.io.inputs import as_dataset

FUZZ = settings(max_examples=300, derandomize=True, deadline=None, database=None)

RANDOM = np.random.default_rng(0)
SHEET = pd.DataFrame({"g": list("abc") * 10, "x": RANDOM.uniform(1, 2, 30)})
SHEET = SHEET.assign(**{"my dose": RANDOM.uniform(1, 9, 30), "Treatment": list("uv") * 15})
DATA = as_dataset(RANDOM.normal(size=(30, 2))).with_annotations(SHEET)
MARK = "open('marker', 'w').close()"


@pytest.mark.parametrize(
    "term",
    [
        "I(x ** 2 - 1 / x)",
        "np.log(`my dose` + 1):g",
        "{(x > 1.5) & ~(g == 'a')}",
        "I(Q('my dose') % 2 * -x)",
        "C(g, contr.treatment('b')):center(x)",
        "C(g, contrasts=contr.sum):scale(x, ddof=0)",
        "C(g, Helmert, levels=['c', 'b', 'a'])",
        "bs(x, df=4)",
        "bs(x, knots=[1.4, 1.6], degree=2)",
        "cr(x, df=3)",
        "poly(x, 3)",
    ],
)
def test_terms_have_the_columns_that_formulaic_gives(term):
    (found,) = Formula.of(f"~ {term}").columns(DATA, True).values()
    expected = formulaic.model_matrix(term, SHEET).to_numpy(float)[:, 1:]
    np.testing.assert_allclose(found.values.T, expected, rtol=1e-12)


def test_an_annotation_may_share_a_transforms_name_and_exp10_is_a_power_of_ten():
    columns = Formula.of("~ C(Treatment, Treatment('v')) + exp10(x)").columns(DATA, True)
    found = np.vstack([each.values for each in columns.values()])
    np.testing.assert_allclose(found, [SHEET["Treatment"] == "u", 10 ** SHEET["x"]])


@pytest.mark.parametrize(
    "design",
    [
        f'~ g + I(x * ("`" != {MARK} != "`"))',
        f"~ x + C(g, levels=['`', {MARK}, '`'])",
        f"center({MARK}) ~ g",
        f"center({MARK}) + `~` + g",
        f"~ g + [center({MARK}) ~ x]",
        "~ g + center(x, _state=x)",
        "~ g + I(x + 'a' * 9999999999)",
        "~ bs(x, df=97):bs(x, df=98):bs(x, df=99):bs(x, df=100)",
        "~ g + poly(x, 999999999)",
        "~ g + bs(x, df=999999999)",
        "~ (g + x) ** 999999999",
        "~ " + " * ".join(f"x{n}" for n in range(40)),
        "~ g + I(" + "-" * 5000 + "x)",
        "~ g + I(3)",
    ],
    ids=lambda design: design[:40],
)
def test_code_and_endless_work_are_refused(design, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(fastfs.InputError):
        fastfs.rank(DATA, design=design)
    assert not list(tmp_path.iterdir())


ATOMS = ["x", "g", "`my dose`", "2", "'`'", '"`"', "'\\''", "`'`", "x.T", "contr.sum", "np", MARK]
FORMS = [
    *("I({})", "center({})", "C({}, {})", "C(g, levels=[{}, {}])", "Q({})", "poly({}, {})"),
    *("({} != {})", "{} * {}", "{} + {}", "{}:{}", "{} ~ {}", "{}[{}]", "{}({})", "{{{}}}"),
    *("f'{{{}}}'", "`{}`", "'{}'", "(y := {})", "{} # {}", "{}\n{}"),
]
NESTED = st.recursive(
    st.sampled_from(ATOMS),
    lambda inner: st.builds(str.format, st.sampled_from(FORMS), inner, inner),
    max_leaves=6,
)
SOUP = st.lists(
    st.sampled_from([*ATOMS, *"()[]{}`'\"\\~|+-*/:^%.,=01 \0é", "I(", "C("]), max_size=9
)


def test_no_formula_reaches_eval(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fastfs.rank(DATA, design="~ poly(x, 2) + C(g, contr.sum)", scores="f")  # Imports use eval.
    accepted = []

    @FUZZ
    @given(st.sampled_from(["~ ", "~ g + ", ""]), NESTED | SOUP.map("".join))
    def check(start, text):
        with patch.object(builtins, "eval", wraps=eval) as spy, suppress(fastfs.InputError):
            accepted.append(build_design(DATA, DesignArguments(design=start + text)))
        assert not spy.called and not list(tmp_path.iterdir())

    check()
    assert len(accepted) > 10


def weights(text, classes):
    target = Target("classes", "y", np.arange(len(classes)), classes)
    return Contrast.of(text, target).weights[0].tolist()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("A+B - none", [-1, 0, 0, 1, 0]),
        ("A + B-none", [-1, 0, 0, 1, 0]),
        ("(A+B - A) - (B - none)", [1, -1, -1, 1, 0]),
        ("(A+B) / 2 - none", [-1, 0.5, 0.5, 0, 0]),
        ("(`A` + `B`) / 2 - A+B", [0, 0.5, 0.5, -1, 0]),
        ("day 1 - none", [-1, 0, 0, 0, 1]),
    ],
)
def test_a_class_may_look_like_arithmetic(text, expected):
    assert weights(text, ["none", "A", "B", "A+B", "day 1"]) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("(A-B) - (B-C)", "may be the contrast `A-B` - `B-C`, or the contrast A .*backticks"),
        ("A + C - B", "do not sum to 0"),
        ("1e999 * A - B", "not finite|Cannot read|Unknown"),
    ],
)
def test_a_doubtful_contrast_is_refused(text, message):
    with pytest.raises(fastfs.InputError, match=message):
        weights(text, ["A", "B", "C", "A-B", "B-C"])


CLASSES = ["a", "b", "c-d"]
SUMS = st.recursive(
    st.sampled_from(list(zip(["a", "b", "`c-d`"], np.eye(3), strict=True))),
    lambda inner: st.one_of(
        st.builds(lambda p, q: (f"{p[0]} + {q[0]}", p[1] + q[1]), inner, inner),
        st.builds(lambda p, q: (f"{p[0]} - ({q[0]})", p[1] - q[1]), inner, inner),
        st.builds(lambda p: (f"(-({p[0]}))", -p[1]), inner),
        st.builds(lambda p: (f"({p[0]}) / 4", p[1] / 4), inner),
        st.builds(lambda p: (f"1.5 * ({p[0]})", 1.5 * p[1]), inner),
    ),
    max_leaves=6,
)


@FUZZ
@given(SUMS)
def test_a_contrast_is_its_arithmetic(drawn):
    text, expected = drawn
    total = expected.sum()
    text, expected = f"{text} - ({total:.12f}) * a", expected - [total, 0, 0]
    if expected.any():
        np.testing.assert_allclose(weights(text, CLASSES), expected, atol=1e-11)


@FUZZ
@given(st.lists(st.sampled_from([*CLASSES, *"()`'+-*/=,.02 \0", "1e999", "f(a)", "{"]), max_size=8))
def test_any_text_is_a_contrast_or_an_input_error(pieces):
    with suppress(fastfs.InputError):
        found = weights("".join(pieces), CLASSES)
        assert np.isfinite(found).all() and any(found)
