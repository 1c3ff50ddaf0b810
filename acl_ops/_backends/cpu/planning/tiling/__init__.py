"""How arrays are seen in memory order and cut into tiles, and the buffers that tiles use."""
