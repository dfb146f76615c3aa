"""Tables as the manual has them."""


def header(*titles):
    row(*titles)
    print("|---" * len(titles) + "|")


def row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def frame(table):
    header(*table.columns)
    for cells in table.to_numpy():
        row(*cells)
    print()
