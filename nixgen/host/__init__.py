"""The machine that nixgen runs on: its terminal, files, signals and GPU driver."""
