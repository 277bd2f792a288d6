"""Every kind of warning by its code, with its severity.

That runs from 0 to 1: how strongly the warning suggests a wrong number. The values are judgements, guided by how often
each check flags a good result in the benchmark `checks`.
"""

SEVERITIES = {
    # The input
    "damaged_files": 0.7,  # Some files could not be read
    "incomplete": 0.7,  # Slices or frames may be missing from the export
    "unreadable_folder": 0.7,  # A folder of the study could not be opened
    "missing_frames": 0.3,  # A slice near an end of the stack lacks some frames
    "missing_voxels": 0.4,  # Voxels within the body had no value
    "uneven_slices": 0.4,  # Slices lie at uneven gaps, or at a tilt
    "slice_order": 0.7,  # The slices are out of order, or badly misaligned
    "frame_order": 0.7,  # The frames may be out of order
    "out_of_step": 0.7,  # The slices were out of step in time
    "frame_times": 0.3,  # The frames' times cannot be right, and are not used
    "small_field": 0.8,  # A slice's field of view leaves out part of the heart
    "unused_retake": 0.4,  # A slice was acquired again, but the retake does not match the stack
    "mixed_sequences": 0.4,  # Slices were acquired with different pulse sequences
    "mixed_heart_rates": 0.4,  # Slices were acquired at very different heart rates
    "view": 0.9,  # A slice is unlike the long-axis view that it was said to be
    "cycle": 0.5,  # The frames are not one whole heartbeat
    "sparse": 0.4,  # The slices are few or far apart
    "size": 0.7,  # The heart is smaller or larger than any person's
    # The images
    "corrupt_frame": 0.4,  # A frame is unlike those before and after it
    "failed_slice": 0.8,  # A slice shows no heart, and its contours come from its neighbours
    "still_slice": 0.9,  # A slice does not beat
    "saturation": 0.6,  # The blood is cut off at the brightest grey level
    "artefact": 0.8,  # A signal void or fold-over lies across the heart
    # The coverage
    "base": 0.4,  # The stack may miss the base
    "apex": 0.5,  # The stack misses the apex
    "edge": 0.8,  # The heart reaches the edge of the image
    # The contours
    "poor_fit": 0.7,  # The atlas's outline fits the image poorly
    "unusual_shape": 0.6,  # The heart's shape is unlike the atlas
    "confidence": 0.6,  # The method was unsure of a large slice
    "gap": 0.9,  # A ventricle skips a slice
    "open_wall": 0.6,  # The wall does not close round the cavity
    "drift": 0.35,  # The myocardial volume changes through the cycle
    "jump": 0.6,  # A volume jumps on one frame
    "stroke_volumes": 0.3,  # The two ventricles' stroke volumes disagree
    "valve_plane": 0.6,  # The short axis's base lies over a slice from the long axis's mitral valve
    "breath_hold": 0.4,  # A slice lies out of line with the fitted heart
    "stray_contour": 0.5,  # A contour lies far from the fitted heart
    "lost_hinge": 0.5,  # A hinge of the tricuspid or the aortic valve was not found
    "tracking": 0.5,  # Too little of the wall could be tracked for strain
    # Labels from elsewhere, or edited
    "unlabelled": 0.3,  # Some frames are unlabelled
    "lone_label": 0.3,  # A lone label was taken as the LV's cavity
    "added_segments": 0.3,  # Segments that were added by hand are not measured
    # The results
    "export": 0.1,  # An export could not be written
}
ONCE_AN_EXAMINATION = {"frame_times"}
"""The warnings whose cause and remedy are the same in every view."""
