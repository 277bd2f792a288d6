"""Join the pieces of contours into closed lines."""

from collections.abc import Iterator

from cardiac_cine.cine import Array


def loops(following: Array) -> Iterator[list[int]]:
    """Give the points of each loop, with its first again at its end. `following` is the (point,) next of each point."""
    after = following.tolist()
    for start, at in enumerate(after):
        if at >= 0:  # a point that has been passed is marked -1
            loop, here = [start], start
            while (ahead := after[here]) >= 0:
                after[here], here = -1, ahead
                loop.append(here)
            yield loop
