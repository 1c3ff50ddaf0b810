name: CI

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "17 3 * * *"

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-latest
    container: python:3.11-bookworm
    timeout-minutes: ${{ github.event_name == 'schedule' && 200 || 40 }}
    env:
      # Set this repository variable to PyTorch's CPU index, to skip gigabytes of CUDA libraries.
      PIP_EXTRA_INDEX_URL: ${{ vars.TORCH_CPU_INDEX }}
    steps:
      - uses: actions/checkout@v6
      - run: git config --global --add safe.directory "$PWD"
      - uses: mamba-org/setup-micromamba@v3
        if: github.event_name == 'schedule'
        with:
          init-shell: none
      - run: bash .ci/run ${{ github.event_name == 'schedule' && '--full' || '' }}
      - uses: actions/upload-artifact@v7
        if: github.event_name == 'schedule'
        with:
          name: cpu-ratios
          path: build/cpu-ratios.json
