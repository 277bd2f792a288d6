"""Where the contours start: found automatically, or from a point, a segmentation or a drawing."""
