name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-latest
    container: python:3.11-bookworm
    timeout-minutes: 120
    env:
      # Set this repository variable to PyTorch's CPU index, to skip gigabytes of CUDA libraries.
      PIP_EXTRA_INDEX_URL: ${{ vars.TORCH_CPU_INDEX }}
    steps:
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory "$PWD"
      - run: bash .ci/run
      - uses: actions/upload-artifact@v4
        with:
          name: cpu-ratios
          path: build/cpu-ratios.json
