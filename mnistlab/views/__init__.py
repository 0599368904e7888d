"""Figures and the image grid, shared by the dashboard and notebooks."""
