"""Chooses among the named parts of the long tests, or of the benchmarks."""


def chosen_parts(names, parts):
    """A name such as `sync` stands for every part that begins with it."""
    chosen = []
    for name in names:
        if not (found := [part for part in parts if f"{part}-".startswith(f"{name}-")]):
            raise ValueError(f"no part is named {name}")
        chosen += found
    return list(dict.fromkeys(chosen))
