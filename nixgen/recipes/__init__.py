"""What nixgen knows about building particular packages and libraries. Each has one file."""
