"""Races between one accumulator for each option: racing diffusion and the LBA."""
