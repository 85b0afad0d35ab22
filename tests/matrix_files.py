"""SystemDS's formats, written from their description and sharing nothing with Shoal's code."""

import json
import struct
from pathlib import Path

import numpy as np
import scipy.io

FORMATS = ["text", "mm", "csv", "binary", "binary-cell", "npy"]
SYNC = bytes(range(16))


def header(value="MatrixBlock", package="org.apache.sysds.runtime.matrix.data"):
    names = (f"{package}.{name}".encode() for name in ("MatrixIndexes", value))
    return b"SEQ\x06" + b"".join(bytes([len(name)]) + name for name in names) + bytes(6) + SYNC


def record(row, column, value):
    return struct.pack(">iiqq", 16 + len(value), 16, row, column) + value


def block(values, kind):
    rows, columns = values.shape
    cells = np.argwhere(values != 0)
    head = struct.pack(">iiB", rows, columns, kind)
    if kind in (0, 3):
        return head + (values.astype(">f8").tobytes() if kind else b"")
    parts = [head, struct.pack(">i", len(cells))]
    for row in range(rows):
        listed = np.flatnonzero(values[row] != 0)
        parts += [struct.pack(">i", len(listed))] * (kind == 2)
        for column in listed:
            parts += [struct.pack(">i", row)] * (kind == 1)
            parts += [struct.pack(">i", column)] * (kind == 2 or columns > 1)
            parts.append(struct.pack(">d", values[row, column]))
    return b"".join(parts)


def write_metadata(path, shape, format, **more):
    fields = {"data_type": "matrix", "rows": shape[0], "cols": shape[1], "format": format} | more
    Path(f"{path}.mtd").write_text(json.dumps(fields))


def metadata(path):
    return json.loads(Path(f"{path}.mtd").read_text())


def write(path, matrix, format, size=1000, rng=None):
    """With `rng`, the order of records, the types of blocks and the sync records are random."""
    matrix = np.atleast_2d(np.asarray(matrix, float))
    shuffled = (lambda items: [items[i] for i in rng.permutation(len(items))]) if rng else list
    cells = [] if format in ("npy", "csv", "binary") else np.argwhere(matrix != 0)
    cells = shuffled([(i + 1, j + 1, float(matrix[i, j])) for i, j in cells])
    lines = "".join(f"{i} {j} {value!r}\n" for i, j, value in cells)
    more = {"nnz": int(np.count_nonzero(matrix))}
    if format == "npy":
        with open(path, "wb") as file:
            np.save(file, matrix)
        return path
    if format == "mm":
        sizes = f"{matrix.shape[0]} {matrix.shape[1]} {len(cells)}\n"
        path.write_text("%%MatrixMarket matrix coordinate real general\n" + sizes + lines)
        return path
    if format == "text":
        path.write_text(lines or "0 0 0\n")
    elif format == "csv":
        path.write_text("".join(",".join(map(repr, row)) + "\n" for row in matrix.tolist()))
    elif format == "binary-cell":
        records = (record(i, j, struct.pack(">d", value)) for i, j, value in cells)
        path.write_bytes(header("MatrixCell") + b"".join(records))
    else:
        records = []
        for i, j in np.ndindex(*(-(-side // size) for side in matrix.shape)):
            values = matrix[i * size : (i + 1) * size, j * size : (j + 1) * size]
            kind = (int(rng.integers(1, 4)) if rng else 3) if np.count_nonzero(values) else 0
            if kind or not rng or rng.random() < 0.5:
                records.append(record(i + 1, j + 1, block(values, kind)))
        records += [b"\xff" * 4 + SYNC] * 2 if rng else []
        path.write_bytes(header() + b"".join(shuffled(records)))
        more |= {"rows_in_block": size, "cols_in_block": size}
    write_metadata(path, matrix.shape, format.removesuffix("-cell"), **more)
    return path


def records(path):
    """Each record's row, column and value; None for a sync record."""
    data = path.read_bytes()
    at = 5 + data[4]
    at += 1 + data[at] + 6 + 16
    sync = data[at - 16 : at]
    while at < len(data):
        if data[at : at + 20] == b"\xff" * 4 + sync:
            at += 20
            yield None
            continue
        length, _, row, column = struct.unpack_from(">iiqq", data, at)
        yield row, column, data[at + 24 : at + 8 + length]
        at += 8 + length


def decode_block(value):
    rows, columns, kind = struct.unpack_from(">iiB", value)
    if kind == 3:
        return np.frombuffer(value, ">f8", offset=9).reshape(rows, columns)
    values, at = np.zeros((rows, columns)), 13
    if kind == 1:
        for *place, number in struct.iter_unpack(">iid" if columns > 1 else ">id", value[at:]):
            values[tuple(place)] = number
    for row in range(rows * (kind == 2)):
        end = at + 4 + 12 * struct.unpack_from(">i", value, at)[0]
        for column, number in struct.iter_unpack(">id", value[at + 4 : end]):
            values[row, column] = number
        at = end
    return values


def read(path, format):
    if format == "npy":
        return np.load(path)
    if format == "mm":
        with open(path, "rb") as file:
            return scipy.io.mmread(file).toarray()
    facts = metadata(path)
    matrix = np.zeros((facts["rows"], facts["cols"]))
    if format == "csv":
        matrix[:] = np.loadtxt(path, delimiter=",", ndmin=2)
    elif format == "text":
        for i, j, value in map(str.split, path.read_text().splitlines()):
            matrix[int(i) - 1, int(j) - 1] += float(value)
    else:
        size = facts.get("rows_in_block", 1)
        for i, j, value in filter(None, records(path)):
            is_block = format == "binary"
            values = decode_block(value) if is_block else struct.unpack(">d", value)[0]
            matrix[(i - 1) * size : i * size, (j - 1) * size : j * size] = values
    assert facts["nnz"] == np.count_nonzero(matrix)
    return matrix
