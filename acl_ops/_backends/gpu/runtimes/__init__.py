"""Carries out schedules: compiles their programs and launches them through OpenCL or CUDA."""
