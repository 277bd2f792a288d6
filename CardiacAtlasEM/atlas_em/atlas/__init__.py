"""The 4D probabilistic atlas (Lorenzo-Valdés et al. 2003, section 2.3): its file, its building and its placing."""
