"""The EM algorithm with a 4D Markov random field (Lorenzo-Valdés et al. 2003, sections 2.1 and 2.2)."""
