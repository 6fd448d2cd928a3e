"""Graphs as files: meta graphs, frozen graphs and the tools that edit a GraphDef."""
