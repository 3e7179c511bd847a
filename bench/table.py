"""Figures as Markdown."""


def markdown(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, cells))} |" for cells in lines)


def megabytes(count):
    return f"{count / 1e6:,.{1 if abs(count) < 1e8 else 0}f} MB"


def seconds(duration):
    return f"{duration * 1000:.3g} ms" if abs(duration) < 0.9995 else f"{duration:,.1f} s"


def ratio(ours, theirs):
    return f"1/{theirs / ours:,.1f}" if ours < theirs else f"{ours / theirs:,.1f} times"
