"""Compiled drawing kernels."""
