"""Models of several members: blending them, and scoring them."""
