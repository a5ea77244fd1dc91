#!/bin/bash
cat .release_version
