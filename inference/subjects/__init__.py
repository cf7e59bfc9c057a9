"""What each subject's responses say, with that subject's own effects integrated out."""
