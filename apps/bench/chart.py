"""Draws docs/benchmarks.svg from the first table of docs/benchmarks.md."""

import re
from html import escape

from workspace import HERE

DOCS = HERE.parents[1] / "docs"
LABELS, BARS, ROW = 330, 400, 26


def main() -> None:
    table = (DOCS / "benchmarks.md").read_text().partition("|---")[2].split("\n\n")[0]
    rows = [line.split("|")[1:] for line in table.splitlines()[1:]]
    bars = [
        (f"{job.strip()}, over {peer.strip()}", float(re.findall(r"[\d.]+", ratio)[0]))
        for job, _, peer, ratio, *_ in rows
    ]
    scale, height = BARS / max(ratio for _, ratio in bars), ROW * (len(bars) + 1)
    shapes = ['<rect width="100%" height="100%" fill="white"/>']
    for i, (label, ratio) in enumerate(bars):
        y, end = ROW * i + 22, LABELS + ratio * scale
        shapes += [
            f'<text x="{LABELS - 8}" y="{y}" text-anchor="end">{escape(label)}</text>',
            f'<path d="M{LABELS} {y - 4}H{end:.0f}" stroke="#2b7a9b" stroke-width="16"/>',
            f'<text x="{end + 6:.0f}" y="{y}">{ratio:.2f}x</text>',
        ]
    peer = LABELS + scale
    shapes += [
        f'<path d="M{peer:.0f} 4V{height - 18}" stroke="black" stroke-dasharray="3"/>',
        f'<text x="{peer:.0f}" y="{height - 4}" text-anchor="middle">the peer</text>',
    ]
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{LABELS + BARS + 60}" height="{height}" '
    )
    head += 'font-family="sans-serif" font-size="13">'
    (DOCS / "benchmarks.svg").write_text("\n".join([head, *shapes, "</svg>\n"]))


if __name__ == "__main__":
    main()
