"""Exists only for speed: a function is recorded once, and then its kernels are played from a tape.

On small networks, most of an update is spent on the way to the arithmetic: in modules, in building
the autograd graph, in making views and in allocating. A tape keeps only the kernels, on memory that
is laid out once. They are torch's own, so every bit comes out the same.
"""
