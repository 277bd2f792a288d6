"""What is done to a prior or to labels so that they are consistent in space and in time."""
