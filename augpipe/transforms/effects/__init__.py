"""Blur, noise, weather and occlusion."""
