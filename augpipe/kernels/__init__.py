"""Pixels in, pixels out: the only place that knows OpenCV's quirks.

Pictures here are always `[H, W, C]`, with a channel axis even when there is one channel.
"""
