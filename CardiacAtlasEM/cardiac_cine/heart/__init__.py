"""One beating heart, fitted to all the views of an examination. docs/methods.md has the method and its limits.

    from cardiac_cine.heart.fit import fit_heart

    heart = fit_heart(result)                # or fit_heart(result, measurements.strain), to track only once
    heart.vertices                           # (frame, vertex, 3) material points in LPS mm
    heart.topology.surfaces["lv_endocardium"].triangles
    heart.volumes_ml("lv_endocardium")       # (frame,)
    heart.seen_in(view, slice, frame)        # (vertex, 3) as that image shows it
    heart.support                            # what the views do not show, and must not be reported

What other packages use:

- `fit.fit_heart` makes a `fitted.FittedHeart` of an `ExaminationResult`. Without a short-axis stack that shows the
  LV's cavity it raises `CineError`; `fit.can_fit` tells beforehand. `fit` imports `measuring`, for the tracked walls.
- `fitted` has the result: the vertices, each breath-hold's `Shift`, each `ContourDistance`, the scores on the modes of
  shape, and the `Support`. It imports nothing of `measuring`.
- `topology` has what all hearts share: three closed surfaces with their valves' caps, the wall's solid cells, and each
  vertex's AHA segment and partner across the wall.

The steps, in order: `gathering` turns the result into `evidence`, with `contours` and `ends`; `pose` brings that into
the space of the `template`, whose surfaces are the `spline`; `shape` fits ED and the shifts, and `motion` all the other
frames, by `matching`, `priors`, `equations` and `unfolding`; `caps` closes the LV, and `solid` undoes any `crossings`.
`learning` makes the template.
"""
