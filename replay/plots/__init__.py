"""Plots as inline SVG. `charts` needs the extra `plots`; `marks`, which says what to draw, does not."""
