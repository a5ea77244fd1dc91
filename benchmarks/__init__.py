"""Compares nixgen with Dockerfiles, and with the resolvers that it calls. See docs/benchmark.md."""
