"""The one error that geocotton raises on purpose."""

import difflib
from collections.abc import Iterable


class GeocottonError(Exception):
    """A problem the user can fix. The message names the file, the value and the fix."""


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence to end a message with: the nearest choice, or else all of them."""
    known = sorted(set(choices))
    close = difflib.get_close_matches(word, known, 1, 0.7)
    return f" Did you mean `{close[0]}`?" if close else f" Use one of: {', '.join(known)}."
