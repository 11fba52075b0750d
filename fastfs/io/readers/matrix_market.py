"""Matrix Market files, alone or with their lists of names, as 10x Genomics writes them."""

import io
import re
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fastfs._utils.types import Block
from fastfs.data.dataset import Dataset
from fastfs.data.feature_types import of_feature_type
from fastfs.data.matrix import check_shape, in_memory
from fastfs.data.scale import Scale
from fastfs.errors import InputError, listing, unknown, warn
from fastfs.io.damage import reading
from fastfs.io.readers.options import ReadOptions, transposed_dataset
from fastfs.io.readers.streams import existing_path, open_bytes, suffix
from fastfs.io.tables.headings import is_id_heading
from fastfs.io.tables.rows import delimited

#: The ends of the names of the lists. What stands before is a prefix, such as "GSM123_".
_LISTS = {
    "feature_names": re.compile(
        r"(?i)(features?|genes?|peaks)([._-]?(names|ids))?$|peaks\.bed$|mtx_rows$"
    ),
    "sample_names": re.compile(r"(?i)(barcodes?|cells?)([._-]?(names|ids))?$|mtx_cols$"),
}
_FEATURE_COLUMNS = ("id", "symbol", "feature_type")
_ENDINGS = re.compile(r"(?i)(\.(tsv|txt|csv))?(\.(gz|bz2|xz))?$")


def read_matrix_market(request: ReadOptions) -> Dataset:
    """`key` is a 10x feature type."""
    path = _only_matrix(request.path) if request.path.is_dir() else request.path
    values = _values(path)
    features, barcodes = (_list_file(path, values.shape, option, request) for option in _LISTS)
    by_id = isinstance(request.feature_names, str) and request.feature_names == "id"
    choices = (request.sample_names, request.feature_names)
    lengths = [0 if isinstance(names, str | None) else len(names) for names in choices]
    if not features and not barcodes and not request.path.is_dir():
        request.refuse_named_part()
        dataset = Dataset(in_memory(values, str(path)), origin=request.origin)
        dataset = of_feature_type(dataset, request.key)
        return transposed_dataset(dataset) if request.features_in == "rows" else dataset
    if not (features or lengths[1]) or not (barcodes or lengths[0]):
        lacking = "barcodes.tsv" if features or lengths[1] else "features.tsv (or genes.tsv)"
        raise InputError(
            f"{path} needs {lacking} beside it, to be read as 10x Genomics output. If the list has "
            "another name, give its path as feature_names= or sample_names= (--feature-names)."
        )
    cells, genes = (_rows(file, values.shape, request) for file in (barcodes, features))
    genes = _with_regions_joined(genes)
    shape = (len(cells) or lengths[0], len(genes) or lengths[1])
    turned = request.features_in == "columns" or (
        not request.features_in and values.shape[::-1] != shape
    )
    values = values if turned else values.T
    if values.shape != shape:
        raise InputError(
            f"{path} has {values.shape[1]:,} features and {values.shape[0]:,} barcodes, but "
            f"{features.name if features else 'feature_names'} lists {shape[1]:,} and "
            f"{barcodes.name if barcodes else 'sample_names'} {shape[0]:,}. If the matrix is the "
            "other way round, set features_in; if those files belong to another matrix, set "
            "feature_names and sample_names."
        )
    about = pd.DataFrame(genes).iloc[:, :3].rename(columns=dict(enumerate(_FEATURE_COLUMNS)))
    stored = values.data if hasattr(values, "tocsc") else values
    whole = stored.dtype.kind in "iu" or (stored.dtype.kind == "f" and not (stored % 1).any())
    dataset = Dataset(
        in_memory(values, str(path)),
        feature_names=[gene[0] if by_id else gene[:2][-1] for gene in genes] or None,
        sample_names=[cell[0] for cell in cells] or None,
        features=about if about.shape[1] > 1 else None,
        scale=Scale("counts") if whole and stored.min(initial=0) >= 0 else None,
        origin=request.origin,
    )
    return of_feature_type(dataset, request.key)


def _with_regions_joined(rows: list[list[str]]) -> list[list[str]]:
    """A BED file gives a peak as chromosome, start and end. Its name is "chr1:100-600"."""
    if all(len(row) > 2 and row[1].isdecimal() and row[2].isdecimal() for row in rows):
        return [[f"{row[0]}:{row[1]}-{row[2]}"] for row in rows]
    return rows


def _matrices_in(folder: Path) -> dict[str, Path]:
    """By name. A file and its compressed copy are one."""
    with reading(folder):
        found = sorted(p for p in folder.iterdir() if suffix(p) == ".mtx" and p.name[0] != ".")
    return {path.name.removesuffix(".gz"): path for path in reversed(found)}


def _only_matrix(folder: Path) -> Path:
    found = sorted(_matrices_in(folder).values())
    if not found:
        raise InputError(f"{folder} is a folder without a matrix.mtx, so it is not 10x output.")
    if len(found) > 1:
        names = listing(path.name for path in found)
        raise InputError(f"{folder} has several matrices: open one of {names}.")
    return found[0]


def _list_file(
    matrix: Path, shape: tuple[int, int], option: str, request: ReadOptions
) -> Path | None:
    """The list that is named, or has the matrix's prefix, or else is the folder's only one."""
    names = getattr(request, option)
    if isinstance(names, str) and not (option == "feature_names" and names in ("id", "name")):
        for path in (Path(names), matrix.parent / names):
            if path.expanduser().exists():
                return existing_path(path)
        raise unknown(f"file or column for {option}", names, ("id", "name"))
    prefixes: dict[str, Path] = {}
    for folder in dict.fromkeys((matrix.parent, matrix.resolve().parent)):  # It may be a link.
        with reading(folder):
            for path in sorted(p for p in folder.iterdir() if p.name[0] != "." and p.is_file()):
                if found := _LISTS[option].search(_ENDINGS.sub("", path.name)):
                    prefixes.setdefault(path.name[: found.start()].rstrip("._-"), path)
        if prefixes:
            break
    own = re.sub(r"(?i)[._-]?(matrix|counts?)?\.mtx.*", "", matrix.name)
    if own in prefixes:
        return prefixes[own]
    # GEO has one feature list for a whole series. Skip lists whose prefix is another matrix's.
    owners = _matrices_in(matrix.parent).keys() - {matrix.name.removesuffix(".gz")}
    near = [p for p in prefixes if p and _belongs(p, matrix.name)]
    spare = [p for p in prefixes if not any(_belongs(p, name) for name in owners)]
    found_prefixes = [max(near, key=len)] if near else spare
    if not isinstance(names, str | None) or not found_prefixes:
        return None
    path = prefixes[found_prefixes[0]]
    if len(found_prefixes) > 1 or len(_rows(path, shape, request)) not in shape:
        warn(
            f"Did not use {listing(prefixes[p].name for p in found_prefixes)} for the names of "
            f"{matrix}. If one of them has its names, give the path as {option}= "
            f"(--{option.replace('_', '-')})."
        )
        return None
    if not near:
        warn(
            f"Took names for {matrix} from {path.name}. If that file belongs to another matrix, "
            f"set {option}=."
        )
    return path


def _belongs(prefix: str, matrix: str) -> bool:
    return bool(re.match(rf"{re.escape(prefix)}[._-]" if prefix else "matrix", matrix))


def _rows(path: Path | None, shape: tuple[int, ...], request: ReadOptions) -> list[list[str]]:
    """10x writes no header and no row numbers, but R and pandas do."""
    if path is None:
        return []
    sep = "," if suffix(path) == ".csv" else "\t"
    rows = [row.cells for row in delimited(ReadOptions(path, encoding=request.encoding), sep)]
    if len(rows) - 1 in shape and (len(rows) not in shape or is_id_heading(rows[0][0])):
        headed = is_id_heading(rows[0][0]) or rows[0][0] in ("x", "V1", "0")
        rows = rows[headed:]
    numbered = any(
        [row[0] for row in rows] == [str(n + k) for n in range(len(rows))] for k in (0, 1)
    )
    return [row[1:] for row in rows] if numbered and all(len(row) > 1 for row in rows) else rows


def _values(path: Path) -> Block:
    from scipy.io import mminfo, mmread

    with reading(path, "Matrix Market"):
        with open_bytes(path) as file:
            text = file.read().removeprefix(b"\xef\xbb\xbf")
        if b"\0" in text:
            raise ValueError("null bytes")
        text += b"\n"  # SciPy's parser reads past the end of a last line that is cut short.
        rows, columns, stored, layout, kind, _ = mminfo(io.BytesIO(text))
        check_shape((rows, columns), str(path), sparse=True)
        if stored > len(text):
            raise ValueError(f"it declares {stored:,} values")
        if kind != "complex":
            text = _checked(text, kind, (layout == "coordinate") * 2 + (kind != "pattern"), path)
        values = mmread(io.BytesIO(text), spmatrix=False)
    return values.tocsc() if hasattr(values, "tocsc") else values


def _checked(text: bytes, kind: str, fields: int, path: Path) -> bytes:
    """SciPy stops at the first character that does not fit the header, and reads 1e+05 as 1."""
    start = re.match(rb"(\s*%.*\n)*\s*.*\n", text).end()  # type: ignore[union-attr]
    head, body = text[:start], text[start:]
    marks = body.translate(None, b"0123456789")
    usual = b" " * (fields - 1) + b"\n"
    if marks.rstrip(b"\n") == (usual * (marks.count(b"\n") - 1)).rstrip(b"\n"):
        return text
    body = body.translate(bytes.maketrans(b"dD", b"ee"))  # Fortran's exponents.
    number = r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|nan|inf|infinity)"
    cells = [r"\d+"] * (fields - (kind != "pattern")) + [number] * (kind != "pattern")
    entry = r"[ \t]+".join(cells)
    lines = pc.split_pattern(pa.array([body], pa.large_binary()), "\n").flatten()
    place = pc.index(pc.match_substring_regex(lines, rf"(?i)^\s*({entry})?\s*$"), False).as_py()
    if place >= 0:
        raise InputError(
            f"Line {len(head.splitlines()) + place + 1} of {path} is "
            f"{lines[place].as_py()[:60]!r}, which is not a valid entry of this {kind} matrix. "
            "Correct that line, or the header on line 1."
        )
    if kind.endswith("integer") and re.search(rb"[^\s+-]", marks):
        head = re.sub(rb"(?i)(unsigned-)?integer", b"real", head, count=1)
    return head + body.replace(b"+", b"")
