"""Fused recurrent cells, and the losses and decoders of sequences."""
