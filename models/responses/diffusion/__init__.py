"""The Wiener diffusion as a response model."""
