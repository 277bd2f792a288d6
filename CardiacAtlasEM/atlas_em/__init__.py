"""Ventricles and myocardium by a 4D probabilistic atlas, EM and a 4D Markov random field."""
