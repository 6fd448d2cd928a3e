"""Lists, counts and suggestions, as messages put them."""

import difflib
from collections.abc import Iterable

# Comparing spellings is slow, so in a large graph only names with the same first or last part are tried.
_MOST_COMPARED = 2000


def listing(items: Iterable[str], most: int = 4) -> str:
    """Gives "a, b and c", or "a, b, c, d and 7 more"."""
    names = list(dict.fromkeys(items))
    if len(names) > most:
        return f"{', '.join(names[:most])} and {len(names) - most} more"
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def nearest(wanted: str, names: Iterable[str], most: int = 3) -> list[str]:
    """The names that differ from `wanted` by a scope or by case, or else those spelled most like it."""
    by_case = {name.lower(): name for name in names}
    wanted = wanted.lower()
    rescoped = [name for name in by_case if f"/{name}".endswith(f"/{wanted}") or wanted.endswith(f"/{name}")]
    if rescoped:
        return [by_case[name] for name in sorted(rescoped, key=lambda x: abs(len(x) - len(wanted)))[:most]]
    candidates = list(by_case)
    if len(candidates) > _MOST_COMPARED:
        first, last = wanted.partition("/")[0], wanted.rpartition("/")[2]
        candidates = [x for x in candidates if x.startswith(first) or x.endswith(last)][:_MOST_COMPARED]
    return [by_case[name] for name in difflib.get_close_matches(wanted, candidates, most)]
