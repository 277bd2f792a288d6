"""What a model that is made from others must say of their licences."""

from collections.abc import Iterable

from atlas_em.network.model import PriorModel

_INHERITED = "inherited_licence"


def inherited_from(models: Iterable[PriorModel]) -> dict[str, str]:
    """Give the entry of a file's `about` that holds each licence of some models once, and those that they inherited."""
    licences = (model.about.get(key) for model in models for key in (_INHERITED, "licence"))
    return {_INHERITED: "; ".join(dict.fromkeys(filter(None, licences)))}
