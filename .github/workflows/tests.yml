# Runs .ci/run on Debian 12, whose PoCL runs the OpenCL kernels on the CPU. The weekly run adds the
# slow checks and the coverage report.
#
# The reference data is not in the repository. Set the repository variable REFERENCE_URL to a
# .tar.gz of the folder's contents. Without it, the tests that read the data are skipped, and the
# job's name and a warning say so.
name: Tests

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "17 3 * * 1"
  workflow_dispatch:
    inputs:
      full:
        description: Add the slow checks and the coverage report
        type: boolean

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.event_name }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  tests:
    name: ${{ vars.REFERENCE_URL && 'tests' || 'tests, without the reference data' }}
    runs-on: ubuntu-24.04
    container: debian:12
    timeout-minutes: 120
    defaults:
      run:
        shell: bash
    env:
      REFERENCE_URL: ${{ vars.REFERENCE_URL }}
      FULL: ${{ github.event_name == 'schedule' || inputs.full == true }}
    steps:
      - name: Install what the checkout and the downloads need
        run: |
          apt-get update -qq
          apt-get install -y -qq --no-install-recommends bzip2 ca-certificates curl git
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Install micromamba, which fetches actionlint
        uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - name: Run the tests and checks
        run: |
          git config --global --add safe.directory '*' # the checkout belongs to the runner's user
          options=()
          if [ "$FULL" = true ]; then options+=(--full); fi
          if [ -n "$REFERENCE_URL" ]; then
            export GPUSTAT_REFERENCE=$RUNNER_TEMP/reference
            mkdir -p "$GPUSTAT_REFERENCE"
            curl --fail --silent --show-error --location "$REFERENCE_URL" |
              tar -xz -C "$GPUSTAT_REFERENCE"
          else
            echo "::warning::REFERENCE_URL is not set, so the tests on reference data are skipped."
            options+=(--without-reference)
          fi
          .ci/run "${options[@]}"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: reports
          path: |
            build/ci
            build/coverage
            build/junit.xml
