"""Every kind of warning, by its code."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Check:
    """One kind of warning.

    Attributes
    ----------
    severity
        From 0 to 1: how strongly it suggests a wrong number. These are judgements, guided by how often each check
        flags a good result in the benchmark `checks`.
    """

    description: str
    severity: float


CHECKS = {
    # The input
    "damaged_files": Check("Some files could not be read", 0.7),
    "incomplete": Check("Slices or frames may be missing from the export", 0.7),
    "unreadable_folder": Check("A folder of the study could not be opened", 0.7),
    "missing_frames": Check("A slice near an end of the stack lacks some frames", 0.3),
    "missing_voxels": Check("Voxels within the body had no value", 0.4),
    "uneven_slices": Check("Slices lie at uneven gaps, or at a tilt", 0.4),
    "slice_order": Check("The slices are out of order, or badly misaligned", 0.7),
    "frame_order": Check("The frames may be out of order", 0.7),
    "small_field": Check("A slice's field of view leaves out part of the heart", 0.8),
    "unused_retake": Check("A slice was acquired again, but the retake does not match the stack", 0.4),
    "mixed_sequences": Check("Slices were acquired with different pulse sequences", 0.4),
    "mixed_heart_rates": Check("Slices were acquired at very different heart rates", 0.4),
    "view": Check("A slice is unlike the long-axis view that it was said to be", 0.9),
    "cycle": Check("The frames are not one whole heartbeat", 0.5),
    "sparse": Check("The slices are few or far apart", 0.4),
    "size": Check("The heart is smaller or larger than any person's", 0.7),
    # The images
    "corrupt_frame": Check("A frame is unlike those before and after it", 0.4),
    "failed_slice": Check("A slice shows no heart, and its contours come from its neighbours", 0.8),
    "still_slice": Check("A slice does not beat", 0.9),
    "saturation": Check("The blood is cut off at the brightest grey level", 0.6),
    "artefact": Check("A signal void or fold-over lies across the heart", 0.8),
    # The coverage
    "base": Check("The stack may miss the base", 0.4),
    "apex": Check("The stack misses the apex", 0.5),
    "edge": Check("The heart reaches the edge of the image", 0.8),
    # The contours
    "poor_fit": Check("The atlas's outline fits the image poorly", 0.7),
    "unusual_shape": Check("The heart's shape is unlike the atlas", 0.6),
    "confidence": Check("The method was unsure of a large slice", 0.6),
    "gap": Check("A ventricle skips a slice", 0.9),
    "open_wall": Check("The wall does not close round the cavity", 0.6),
    "drift": Check("The myocardial volume changes through the cycle", 0.35),
    "jump": Check("A volume jumps on one frame", 0.6),
    "stroke_volumes": Check("The two ventricles' stroke volumes disagree", 0.3),
    "valve_plane": Check("The short axis's base lies over a slice from the long axis's mitral valve", 0.6),
    "breath_hold": Check("A slice lies out of line with the long axis", 0.4),
    "tracking": Check("Too little of the wall could be tracked for strain", 0.5),
    "export": Check("An export could not be written", 0.1),
    # Labels from elsewhere, or edited
    "unlabelled": Check("Some frames are unlabelled", 0.3),
    "lone_label": Check("A lone label was taken as the LV's cavity", 0.3),
    "added_segments": Check("Segments that were added by hand are not measured", 0.3),
}
