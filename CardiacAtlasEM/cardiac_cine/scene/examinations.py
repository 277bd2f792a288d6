"""An examination in the scene: a sequence and a browser for each cine, linked to each other and playing in step.

The views differ in their frames and their heart rates, and a browser's sequences cannot. So each has its own.
"""

import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict
from itertools import compress
from pathlib import Path

import slicer
import vtk

from cardiac_cine.cine import Cine, Examination, Series, View
from cardiac_cine.imaging.heart_axis import likely_views
from cardiac_cine.progress import Progress, silent
from cardiac_cine.reading import read_examination, with_view
from cardiac_cine.reading.selection import Selection
from cardiac_cine.sample import synthetic_examination
from cardiac_cine.scene import images, memory, nodes, records, tree
from cardiac_cine.scene.nodes import Node
from cardiac_cine.scene.packages import installing_packages
from cardiac_cine.workflow.naming import impersonal_name
from cardiac_cine.writing.origin import Origin

_UNNAMED_VIEW = "other plane"


@installing_packages
def load_study(path: str | os.PathLike[str], series: str | None = None, progress: Progress = silent) -> Node:
    """Read a study, and give the volume sequence of its main cine, which is named after its file or folder."""
    examination = read_examination(path, series=series, progress=progress)
    return add_study(examination, impersonal_name(Path(path), examination.main), Path(path), series)


def add_study(examination: Examination, name: str, path: Path, series: str | None) -> Node:
    """Add an examination that was read from files, and give its main cine's sequence."""
    sequence = add_examination(examination, name, Origin.of(path, series, examination.main))
    allow_other_series(sequence, lambda chosen: load_study(path, chosen), series)
    return sequence


def allow_other_series(sequence: Node, load: Callable[[str], Node], series: str | None) -> None:
    """Remember how to load a main cine's examination again with another `series`, and which it was loaded with."""
    memory.remember(sequence, "reload", (load, series))


def can_take_other_series(sequence: Node) -> bool:
    """Tell whether an examination's files are known. A saved scene keeps no path to them."""
    return memory.recall(cines_with(sequence)[0], "reload") is not None


def with_series(sequence: Node, view: View, name: str) -> Node:
    """Load a sequence's examination again, with the named series as a view, and give the new main cine."""
    load, series = memory.recall(main := cines_with(sequence)[0], "reload")
    new = load(Selection.of(series).choosing(view, name))
    memory.remember(new, "folder", memory.recall(main, "folder"))
    return new


def series_of(sequence: Node) -> tuple[Series, ...]:
    """Give what the reader did with each series of a sequence's examination."""
    return Series.all_in(nodes.stored(cines_with(sequence)[0], "Series") or ())


def load_sample() -> Node:
    """Add the synthetic examination, and give its short axis."""
    return add_examination(synthetic_examination(), "Synthetic cine", None)


def add_examination(examination: Examination, name: str, origin: Origin | None) -> Node:
    """Add every cine, and give the main one's sequence. They know the study's name, which may be empty, and origin."""
    with nodes.all_or_nothing():
        sequences: list[Node] = []
        for number, cine in enumerate(examination.all):
            sequence = images.add_cine(cine, f"{name or 'Cine'} {_UNNAMED_VIEW}" if number else name or "Cine")
            about = {"name": name, "origin": origin and asdict(origin), "is_candidate": cine in examination.candidates}
            nodes.store(sequence, "Study", nodes.stored(sequence, "Study") | about)
            if sequences:
                nodes.link(sequences[0], f"Cine{number}", sequence)
                nodes.link(sequence, "MainCine", sequences[0])
                nodes.store(sequence, "GivenName", sequence.GetName())
            sequences.append(sequence)
        nodes.store(sequences[0], "Series", list(map(asdict, examination.series)))
        if len(sequences) > 1:
            views = likely_views(examination) | dict(examination.cines)
            name_views({view: sequences[examination.all.index(cine)] for view, cine in views.items()})
        tree.add_study(nodes.proxy_of(sequences[0]), name or "Patient")
        gather(sequences[0])
    keep_in_step()
    return sequences[0]


def name_views(sequences: Mapping[View, Node]) -> None:
    """Name further cines of an examination after the views that they show. A name that the user typed stays."""
    for view, chosen in sequences.items():
        main, *others = cines_with(chosen)
        if chosen is main:
            continue
        stem = records.name_of(main) or "Cine"
        if chosen.GetName().startswith(name := f"{stem} {view.words}"):
            continue
        for other in others:
            if other.GetName().startswith(name):
                _rename(other, slicer.mrmlScene.GenerateUniqueName(f"{stem} {_UNNAMED_VIEW}"))
        _rename(chosen, name)


def _rename(sequence: Node, name: str) -> None:
    if (proxy := nodes.proxy_of(sequence)) and proxy.GetName() == nodes.stored(sequence, "GivenName"):
        nodes.store(sequence, "GivenName", name)
        sequence.SetName(name)
        proxy.SetName(name)
        nodes.browser_of(sequence).SetName(f"{name} browser")


def gather(main: Node) -> None:
    """Put an examination's further cines beside its main one in the Data module's tree."""
    tree.put_beside(map(nodes.proxy_of, cines_with(main)[1:]), nodes.proxy_of(main))
    tree.remove_empty_studies()


def cines_with(sequence: Node) -> list[Node]:
    """List the volume sequences of a sequence's examination, the main one first."""
    main = nodes.linked(sequence, "MainCine") or sequence
    return [main, *nodes.all_linked(main, "Cine")]


def examination_of(
    node: Node, view: str | None = None, *, alone: bool = False
) -> tuple[Examination, list[tuple[Cine, Node]]]:
    """Read the examination that a cine's node belongs to, where it is shown. Also give each cine with its node.

    With `alone`, only the node's own cine is read. So is a single slice that is given a `view`.
    """
    cine, sequence = images.cine_of(node), nodes.sequence_behind(node)
    members = cines_with(sequence) if sequence and not (alone or (view and cine.voxels.shape[1] == 1)) else []
    if len(members) < 2:
        cine = images.in_world(cine, node)
        is_placed = cine.voxels.shape[1] == 1 and cine.geometry.oriented and not cine.view.is_long_axis
        return with_view(Examination({}, (cine,)) if is_placed else Examination.of(cine), view), [(cine, node)]
    share_transform(members[0])
    cines = [images.in_world(images.cine_of(one), one) for one in members]
    is_candidate = [(records.study_record(one) or {}).get("is_candidate") for one in members]
    named = {cine.view: cine for cine, is_open in zip(cines, is_candidate, strict=True) if not is_open}
    examination = Examination(named, tuple(compress(cines, is_candidate)), series_of(members[0]))
    return examination, list(zip(cines, members, strict=True))


def share_transform(sequence: Node) -> None:
    """Put an examination's further cines under its main one's transform, unless they have been given their own."""
    main, *others = cines_with(sequence)
    wanted = (shown := nodes.proxy_of(main)) and shown.GetParentTransformNode()
    for proxy in filter(None, map(nodes.proxy_of, others)):
        if proxy.GetParentTransformNode() is nodes.linked(main, "SharedTransform"):
            proxy.SetAndObserveTransformNodeID(wanted.GetID() if wanted else None)
    nodes.link(main, "SharedTransform", wanted)


def keep_in_step() -> None:
    """Have the browsers of each examination follow one another. This must be done again for a scene that is opened."""
    for sequence in nodes.nodes_of("vtkMRMLSequenceNode"):
        browser = len(cines_with(sequence)) > 1 and nodes.browser_of(sequence)
        if browser and memory.recall(browser, "frame") is None:
            memory.remember(browser, "frame", browser.GetSelectedItemNumber())
            browser.AddObserver(vtk.vtkCommand.ModifiedEvent, _follow)


def browsers_with(sequence: Node) -> Iterator[Node]:
    """Give the browsers of a volume sequence's examination."""
    return filter(None, map(nodes.browser_of, cines_with(sequence)))


def stop_playing(sequence: Node) -> None:
    """Stop whichever cine of a volume sequence's examination is playing."""
    for browser in browsers_with(sequence):
        browser.SetPlaybackActive(False)


def show_frame(leader: Node, frame: int, own_frames: Mapping[Node, int]) -> None:
    """Show a frame in a browser, and the same share of the cycle in its examination's others.

    `own_frames` gives another frame for any of these browsers.
    """
    for browser in dict.fromkeys([leader, *browsers_with(leader.GetMasterSequenceNode())]):
        if count := browser.GetNumberOfItems():
            shown = own_frames.get(browser, round(frame * count / leader.GetNumberOfItems()) % count)
            if memory.recall(browser, "frame") is not None:  # so that it does not lead the others in turn
                memory.remember(browser, "frame", shown)
            browser.SetSelectedItemNumber(shown)


def _follow(leader: Node, _: str) -> None:
    frame, master = leader.GetSelectedItemNumber(), leader.GetMasterSequenceNode()
    if frame < 0 or master is None or slicer.mrmlScene.IsClosing() or not nodes.in_scene(leader):
        return
    if frame != memory.recall(leader, "frame"):
        show_frame(leader, frame, {})
