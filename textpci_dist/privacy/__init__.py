"""What a shareable output may show of the notes and the study: only what is known to be safe."""
