"""The chart of the headline ratios."""

from html import escape

# Each bar's label; and its part, the first cells of its row, and its column.
BARS = {
    "Uniform sampling, over DGL": ("sampling", ["Uniform sampling", "1"], "Over DGL"),
    "Weighted sampling, over DGL": ("sampling", ["Weighted sampling", "1"], "Over DGL"),
    "With features, over DGL": ("sampling", ["With float32 features", "1"], "Over DGL"),
    "Uniform sampling, over PyG": ("sampling", ["Uniform sampling", "1"], "Over PyG"),
    "With features, over PyG": ("sampling", ["With float32 features", "1"], "Over PyG"),
    "Tables by time, over PyG": ("relational", ["Uniform"], "Over PyG"),
    "Two local servers, over DistDGL": (
        "cluster",
        ["Shoal, from the servers' files"],
        "Over DistDGL",
    ),
    "Two servers by TCP, over DistDGL": (
        "cluster",
        ["Shoal over TCP, a quarter of the rows cached"],
        "Over DistDGL",
    ),
}
LABELS_WIDTH, BARS_WIDTH, ROW_HEIGHT = 250, 380, 24


def ratio_in(tables: str, first_cells: list[str], column: str) -> float:
    """From the first of a part's tables."""
    lines = tables.partition("\n\n")[0].splitlines()
    header, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in lines)
    row = next(row for row in rows if row[: len(first_cells)] == first_cells)
    return float(row[header.index(column)].partition("x")[0])


def draw_chart(tables: dict[str, str]) -> str:
    ratios = {
        label: ratio_in(tables[part], row, column) for label, (part, row, column) in BARS.items()
    }
    scale, height = BARS_WIDTH / max(ratios.values()), ROW_HEIGHT * (len(ratios) + 1) + 6
    shapes = ['<rect width="100%" height="100%" fill="white"/>']
    for i, (label, ratio) in enumerate(ratios.items()):
        y, end = ROW_HEIGHT * i + 22, LABELS_WIDTH + ratio * scale
        shapes += [
            f'<text x="{LABELS_WIDTH - 8}" y="{y}" text-anchor="end">{escape(label)}</text>',
            f'<path d="M{LABELS_WIDTH} {y - 4}H{end:.0f}" stroke="#2b7a9b" stroke-width="16"/>',
            f'<text x="{end + 6:.0f}" y="{y}">{ratio:.1f}x</text>',
        ]
    peer = LABELS_WIDTH + scale
    shapes += [
        f'<path d="M{peer:.0f} 4V{height - 20}" stroke="black" stroke-dasharray="3"/>',
        f'<text x="{peer:.0f}" y="{height - 6}" text-anchor="middle">the peer\'s speed</text>',
    ]
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{LABELS_WIDTH + BARS_WIDTH + 60}" '
        f'height="{height}" font-family="sans-serif" font-size="13">'
    )
    return "\n".join([head, *shapes, "</svg>\n"])
