"""Draws the ratios as an SVG chart: a bar for each workload and thread count, from 1 along a logarithmic axis."""

import math

from harness import times

WIDTH, LEFT, RIGHT, TOP, BAR, GAP = 720, 110, 60, 64, 13, 10
COLOURS = ["#9ecae1", "#2171b5", "#08306b", "#737373"]


def draw(ratios: dict[str, list[float]], threads: list[int], peers: str) -> str:
    values = [ratio for group in ratios.values() for ratio in group]
    low, high = min(0.9, *values), max(2, *values)
    pitch = BAR * len(threads) + GAP
    bottom = TOP + pitch * len(ratios)
    shapes = ['<rect width="100%" height="100%" fill="white"/>']

    def x(ratio: float) -> float:
        return LEFT + (WIDTH - LEFT - RIGHT) * math.log(ratio / low) / math.log(high / low)

    def text(left: float, top: float, words: str, anchor: str = "start") -> None:
        shapes.append(f'<text x="{left:.0f}" y="{top:.0f}" text-anchor="{anchor}">{words}</text>')

    def box(left: float, top: float, width: float, height: float, colour: str) -> None:
        shapes.append(f'<rect x="{left:.1f}" y="{top}" width="{width:.1f}" height="{height}" fill="{colour}"/>')

    text(LEFT, 22, f"xgrad's speed, as a multiple of the faster of {peers}")
    for index, count in enumerate(threads):
        box(LEFT + 100 * index, 34, BAR, BAR, COLOURS[index % len(COLOURS)])
        text(LEFT + 100 * index + 18, 45, f"{count} thread{'s' * (count > 1)}")
    for tick in (tick for tick in (0.5, 1, 2, 5, 10, 20, 50, 100) if low <= tick <= high):
        box(x(tick), TOP - 5, 1, bottom - TOP + 5, "#555" if tick == 1 else "#e5e5e5")
        text(x(tick), bottom + 16, f"{tick:g}", "middle")
    for place, (name, group) in enumerate(ratios.items()):
        text(LEFT - 8, TOP + place * pitch + BAR * len(threads) / 2 + 4, name, "end")
        for index, ratio in enumerate(group):
            top = TOP + place * pitch + index * BAR
            box(x(min(ratio, 1)), top, abs(x(ratio) - x(1)), BAR - 1, COLOURS[index % len(COLOURS)])
            text(x(max(ratio, 1)) + 5, top + BAR - 2, times(ratio))

    size = f'width="{WIDTH}" height="{bottom + 28}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    return "\n".join([head, *shapes, "</svg>\n"])
