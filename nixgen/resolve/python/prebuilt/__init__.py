"""Extensions that others have compiled: finding a file, and proving that it fits the image."""
