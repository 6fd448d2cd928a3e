"""SavedModels: meta graphs, their variables and their assets in one folder."""
