"""Every public name has a numpydoc docstring that fits its signature, and an example that runs."""

import doctest
import inspect
import re
import sys

import pytest
from sklearn.base import BaseEstimator

import fastfs

NAMESPACES = ["select", "prepare", "extract", "stats", "theory", "plots"]
# scikit-learn calls these, and documents them.
PROTOCOL = re.compile(r"set_\w+_request|set_output")
# For the other packages of fastfs. The reference leaves them out.
INTERNAL = re.compile(
    r"feature_indices|likely_scale|spread_codes|best|first_picks|names_of|unscaled|add_notes"
    r"|with_(library_sizes|matrix|names|scale|unranked|warning)"
)


def public_names():
    for prefix, module in [("", fastfs), *((f"{n}.", getattr(fastfs, n)) for n in NAMESPACES)]:
        for name in module.__all__:
            member = getattr(module, name)
            if inspect.isfunction(member) or inspect.isclass(member):
                yield prefix + name, member


def public_methods():
    seen = set()
    for name, owner in public_names():
        for method, function in inspect.getmembers(owner, inspect.isfunction):
            ours = inspect.unwrap(function).__module__.startswith("fastfs")
            hidden = (
                method.startswith("_") or PROTOCOL.fullmatch(method) or INTERNAL.fullmatch(method)
            )
            if ours and not hidden and inspect.unwrap(function) not in seen:
                seen.add(inspect.unwrap(function))
                yield f"{name}.{method}", function


NAMES, METHODS = dict(public_names()), dict(public_methods())
CALLABLES = NAMES | METHODS


def entries(member, section):
    """The names that head the entries of a numpydoc section, or None without the section."""
    text = inspect.getdoc(member) or ""
    found = re.search(rf"^{section}\n-+\n(.*?)(?=^\w[\w ]*\n-+$|\Z)", text, re.M | re.S)
    if found is None:
        return None
    heads = re.findall(r"^(\S.*?)(?: :.*)?$", found[1], re.M)
    return [name.strip(" *") for head in heads for name in head.split(",")]


def is_made_by_users(member):
    """Results and errors are made by fastfs, so their constructors are not public."""
    return inspect.isfunction(member) or issubclass(member, BaseEstimator)


@pytest.mark.parametrize("name", [n for n in CALLABLES if is_made_by_users(CALLABLES[n])])
def test_parameters_are_those_of_the_signature(name):
    member = CALLABLES[name]
    assert inspect.getdoc(member)
    expected = [name for name in inspect.signature(member).parameters if name != "self"]
    assert sorted(entries(member, "Parameters") or []) == sorted(expected)


@pytest.mark.parametrize("name", CALLABLES)
def test_pointers_lead_to_a_description(name):
    text = inspect.getdoc(CALLABLES[name]) or ""
    for head, other in re.findall(r"^(\w.*?)(?: :.*)?\n +As in `(?:fastfs\.)?(\w+)`", text, re.M):
        target = NAMES.get(other) or NAMES[f"{name.partition('.')[0]}.{other}"]
        described = entries(target, "Parameters") + (entries(target, "Attributes") or [])
        assert set(head.split(", ")) <= set(described)


@pytest.mark.parametrize("name", CALLABLES)
def test_results_are_described(name):
    member = CALLABLES[name]
    if inspect.isclass(member):
        assert issubclass(member, Exception) or entries(member, "Attributes")
    elif inspect.signature(member).return_annotation not in (None, "None"):
        assert entries(member, "Returns")


@pytest.mark.slow
@pytest.mark.parametrize("name", CALLABLES)
def test_examples_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = inspect.getdoc(CALLABLES[name])
    example = doctest.DocTestParser().get_doctest(text, {}, name, None, 0)
    assert example.examples or name in METHODS, "a method may rely on the example of its class"
    output = []
    runner = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS)
    assert not runner.run(example, out=output.append).failed, "".join(output)
    if "matplotlib.pyplot" in sys.modules:
        sys.modules["matplotlib.pyplot"].close("all")
