"""The epicardium by a level set with priors on shape, intensity and dynamics (Ghoreyshi and Vidal 2007).

Start at `pipeline`, whose `segment` and `follow` run everything else. `settings` holds the methods, and `command` the
command line. Equation numbers are the paper's.

- The paper's model: `dynamics` (equations 1 to 7), `alignment` (8 and 9), `shape` (10 to 13), `histograms` and
  `energy` (14 to 18).
- What is read from a study: `cues`, the measurements at each pixel, and `regions`, the masks to be outlined.
- `initialisation/` places the first contours, and `solver/` minimises their energy.
- `examination` runs a stack together with its long-axis views, which `long_axis` starts.
- `training` learns a `model` from labelled subjects.
"""
