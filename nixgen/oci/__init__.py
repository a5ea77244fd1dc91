"""Reading, comparing, describing and exporting built images."""
