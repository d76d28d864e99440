"""`puzzlebench play`: a person plays the models' levels in a browser."""
