"""The outlines onto which the method `atlas` warps the atlas: a cascaded regression, which needs no network.

A mean outline is laid on the image and corrected by a few linear steps, each learned from labelled hearts. This is
supervised descent (Xiong and De la Torre, CVPR 2013), a form of cascaded pose regression (Dollár, Welinder and Perona,
CVPR 2010).

- `outline`: the vector that describes the heart in one slice.
- `cascade`: the image features, and one step of the regression.
- `model`: the learned weights.
- `rings`: candidates for the centre of the LV.
- `search`: `find_heart`, which runs the cascade from many poses and keeps the best.
- `learning`: training.
"""
