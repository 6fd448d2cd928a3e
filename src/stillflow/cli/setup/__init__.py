"""`stillflow setup`: an environment with the libraries that a project was written for."""
