"""The epicardium by a level set with priors on shape, intensity and dynamics (Ghoreyshi and Vidal 2007)."""
