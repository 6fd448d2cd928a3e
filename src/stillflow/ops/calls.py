"""Ops that call functions of the graph's library. The planner puts the bodies in their place."""

from stillflow.graph.registry import structural

structural("PartitionedCall", "StatefulPartitionedCall", shape=None)
