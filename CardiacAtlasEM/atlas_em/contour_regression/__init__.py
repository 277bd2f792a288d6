"""The prior of the method `atlas`, which needs no network: cascaded regression of the ventricles' outlines.

`rings` proposes centres of the LV, `search` tries many poses at each, `cascade` holds the linear steps that refit an
`outline` to the image, and `learning` learns those steps.
"""
