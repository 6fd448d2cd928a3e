"""Ops on images: codecs, resampling, colour and boxes."""
