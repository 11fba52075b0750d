"""GEO's files: series matrices, and the data sets and platforms of its SOFT format."""

import re
from collections import defaultdict
from itertools import takewhile

from fastfs.data.dataset import Dataset
from fastfs.errors import InputError
from fastfs.io.metadata.column_types import annotation_frame, feature_frame
from fastfs.io.readers.options import ReadOptions
from fastfs.io.tables.body import Body
from fastfs.io.tables.rows import Row, delimited
from fastfs.io.tables.table import Table


def marked_table(
    request: ReadOptions, kind: str, *, ragged: bool = False
) -> tuple[list[Row], Table]:
    """The rows above the table that stands between two marks, and the table."""
    source, above = delimited(request, "\t"), []
    begin, end, rows = f"!{kind}_table_begin", f"!{kind}_table_end", iter(source)
    for row in rows:
        if row.packed.lower().startswith(begin):
            break
        if kind == "dataset" and row.packed.startswith(("^SERIES", "^PLATFORM", "^Annotation")):
            raise InputError(
                f"{request.origin} is a GEO series or platform, not a data set (GDS). Open the "
                "series matrix file instead; a platform's table goes with it as features=."
            )
        above.append(row)
    header, first = next(rows, None), next(rows, None)
    if header and any(row and row.packed.startswith(end) for row in (header, first)):
        raise InputError(
            f"{request.origin} describes its samples but is empty of values: its table has no data "
            "rows, as is usual for RNA-seq. Download the count table from the series' "
            "supplementary files, and open that with this file as samples= (--samples)."
        )
    if header and first:
        table = Body(source, first.line, header.trimmed_width, ragged=ragged).table(header.trimmed)
        if any(row.packed.startswith(end) for row in table.footer):
            return above, table
    raise InputError(
        f"{request.origin} is not a whole GEO file: its table should stand between the lines "
        f"{begin} and {end}. Download it again."
    )


def read_series_matrix(request: ReadOptions) -> Dataset:
    request.refuse_named_part()
    (above, table), origin = marked_table(request, "series_matrix"), request.origin
    samples = table.headings[1:]
    return Dataset(
        table.matrix(table.rows, range(1, len(table.headings)), transposed=True),
        feature_names=table.column(0),
        sample_names=samples,
        samples=annotation_frame(_annotations(above, samples, origin).items(), origin),
        origin=origin,
    )


def described_samples(request: ReadOptions) -> tuple[dict[str, list[str]], list[list[str]]]:
    """The annotations of a series matrix, and the lists of names that a table of counts may use."""
    rows = delimited(request, "\t")
    above = list(takewhile(lambda row: not row.packed.lower().startswith("!series_matrix"), rows))
    aliases = [
        [cell.removeprefix("Library name: ") for cell in row.trimmed[1:]]
        for field in ("geo_accession", "title", "description")
        for row in above
        if row.cells[0] == f"!Sample_{field}"
    ]
    if not aliases:
        raise InputError(f"{request.origin} has no line !Sample_geo_accession, so no samples.")
    distinct = [names for names in aliases if len(set(names)) == len(aliases[0])]
    return _annotations(above, aliases[0], request.origin), distinct


def read_soft(request: ReadOptions) -> Dataset:
    """A data set. Each type of subset is an annotation, and IDENTIFIER has the gene symbols."""
    request.refuse_named_part("sample_names")
    above, table = marked_table(request, "dataset", ragged=True)
    columns = [c for c, heading in enumerate(table.headings) if re.fullmatch(r"GSM\d+", heading)]
    samples = [table.headings[column] for column in columns]
    text = "\n".join(" ".join(row.cells) for row in above)
    found: dict[str, dict[str, str]] = defaultdict(dict)
    for subset in text.split("^SUBSET")[1:]:
        fields = defaultdict(str, re.findall(r"(?m)^!subset_(\w+) *= *(.*)$", subset))
        members = map(str.strip, fields["sample_id"].split(","))
        found[fields["type"]] |= dict.fromkeys(members, str(fields["description"]))
    if titles := re.findall(r"(?m)^#(GSM\d+) = (?:Value for \1: )?(.*?)(?:; src: .*)?$", text):
        found["title"] = dict(titles)
    cells = ((name, [of.get(sample, "") for sample in samples]) for name, of in found.items())
    names_at = table.column_named(request.feature_names, "feature_names")
    feature_annotations = sorted(set(range(len(table.headings))) - {names_at, *columns})
    features = feature_frame(table, table.rows, feature_annotations)
    if "IDENTIFIER" in table.headings[1:2] and names_at != 1 and "symbol" not in features:
        features = features.assign(symbol=features["IDENTIFIER"])
    return Dataset(
        table.matrix(table.rows, columns, transposed=True),
        feature_names=table.column(names_at),
        sample_names=samples,
        samples=annotation_frame(cells, request.origin),
        features=features,
        origin=request.origin,
    )


def _annotations(rows: list[Row], samples: list[str], origin: str) -> dict[str, list[str]]:
    """The characteristics under their own names, then the other lines about the samples."""
    characteristics: dict[str, list[str]] = defaultdict(lambda: [""] * len(samples))
    others: dict[str, list[str]] = defaultdict(lambda: [""] * len(samples))
    for row in (row for row in rows if row.packed.startswith("!Sample_")):
        field, *cells = row.trimmed
        field = field.removeprefix("!Sample_")
        if len(cells) > len(samples) or (field == "geo_accession" and cells != samples):
            raise InputError(f"Line {row.line} of {origin} does not fit the samples of its table.")
        for sample, cell in enumerate(cells):
            # A line mixes characteristics when some samples lack one, so each cell names its own.
            name, colon, value = (part.strip() for part in cell.partition(":"))
            if field.startswith("characteristics") and colon:
                column = characteristics[name if field.endswith("ch1") else f"{name}_{field[-3:]}"]
            elif cell:
                column, value = others[field], cell
            else:
                continue
            column[sample] = "; ".join(filter(None, (column[sample], value)))
    renamed = {(f"Sample_{n}" if n in characteristics else n): v for n, v in others.items()}
    return {**characteristics, **renamed}
