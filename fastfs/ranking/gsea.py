"""The ranked list that GSEA reads: a name and a finite number per line, from up to down."""

import numpy as np

from fastfs._utils.files import replacing
from fastfs._utils.types import Array, FilePath
from fastfs.errors import counted, warn

_ONE_FIELD = str.maketrans("\t\r\n", "   ")


def write_rnk(path: FilePath, names: Array, values: Array, symbols: Array | None) -> None:
    """The features come best first. With symbols, each gene keeps the value of its best one."""
    scored = ~np.isnan(values)
    names, values = (names if symbols is None else symbols)[scored], values[scored]
    if symbols is not None:
        firsts = {name: place for place, name in reversed(list(enumerate(names))) if name != ""}
        if dropped := len(names) - len(firsts):
            warn(
                f"{path} lists each gene symbol once. It leaves out {counted(dropped, 'feature')} "
                "without a symbol, or with that of a better feature."
            )
        kept = sorted(firsts.values())
        names, values = names[kept], values[kept]
    beyond = np.abs(values[np.isfinite(values)]).max(initial=0) + 1
    values = np.clip(values, -beyond, beyond)
    order = np.argsort(-values, kind="stable")
    lines = zip(names[order], values[order].tolist(), strict=True)
    text = "".join(f"{str(name).translate(_ONE_FIELD)}\t{value!r}\n" for name, value in lines)
    with replacing(path) as draft:
        draft.write_text(text, "utf-8", "backslashreplace", newline="\n")
