"""Show what a model has learned: maps that play, with outlines and surfaces. These have no numbers."""

from collections.abc import Mapping

from cardiac_cine.cine import Cine
from cardiac_cine.labels.surfaces import frame_surfaces
from cardiac_cine.scene import images, models, nodes, segments, views
from cardiac_cine.scene.aiming import fit_depth
from cardiac_cine.scene.nodes import Node


def show_exhibit(maps: Mapping[str, Cine], labels: Cine, *, surfaces: bool) -> dict[str, Node]:
    """Add maps as volume sequences in one browser, and play the first with the outlines of `labels`."""
    assert labels.label_set
    (name, first), *others = maps.items()
    with nodes.all_or_nothing():
        added = {name: (image := images.add_cine(first, name))}
        added |= {other: nodes.add_alongside(image, other, images.volume_nodes(cine)) for other, cine in others}
        frames = segments.each_frame(labels.voxels, labels.geometry, labels.label_set)
        shown = [nodes.add_alongside(image, f"{name} outlines", frames)]
        nodes.proxy_of(shown[0]).GetDisplayNode().SetOpacity2DFill(0)
        meshes = [frame_surfaces(labels, frame) for frame in range(len(labels.voxels))] if surfaces else []
        for structure in labels.label_set if surfaces else ():
            shown.append(models.surface_sequence(image, structure))
            for model, by_key in zip(nodes.frames_of(shown[-1]), meshes, strict=True):
                models.set_surface(model, by_key.get(structure.key))
        for sequence in shown:
            nodes.store(sequence, "Exhibit", True)
    views.show_cine(image, first, labels.voxels)
    nodes.proxy_of(image).GetDisplayNode().AutoWindowLevelOn()  # a map has no blood to go by
    for sequence in shown:
        nodes.proxy_of(sequence).SetDisplayVisibility(True)
    fit_depth()
    nodes.browser_of(image).SetPlaybackActive(True)
    return added


def is_exhibit(image: Node) -> bool:
    """Return whether a volume sequence is one of a model's maps, and so no cine to segment."""
    return any(nodes.stored(one, "Exhibit") for one in nodes.sequences_of(nodes.browser_of(image)))
