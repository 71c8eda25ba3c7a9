# Four runners search one project for an hour, and a fifth job adds their results up.
# Copy it to .github/workflows, and set the variables and secrets that it names.
name: Elsewhen

on:
  schedule:
    - cron: "0 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

env:
  # A new prefix for each build, so that no report shows the failures of an older one.
  STORE: s3://${{ vars.ELSEWHEN_BUCKET }}/${{ github.run_id }}
  AWS_REGION: ${{ vars.AWS_REGION }}
  # The address of a release archive.
  ARCHIVE: ${{ vars.ELSEWHEN_ARCHIVE }}

jobs:
  explore:
    runs-on: ubuntu-24.04
    strategy:
      fail-fast: false
      matrix:
        shard: [a, b, c, d]
    steps:
      - uses: actions/checkout@v4
      - name: Install Elsewhen
        run: |
          curl -fsSL "$ARCHIVE" | tar -xz -C "$RUNNER_TEMP" --strip-components=1
          echo "$RUNNER_TEMP/bin" >> "$GITHUB_PATH"
      - run: elsewhen explore . --for 1h --shard "$SHARD" --store "$STORE"
        env:
          SHARD: ${{ strategy.job-index }}/${{ strategy.job-total }}
          AWS_ACCESS_KEY_ID: ${{ secrets.AWS_ACCESS_KEY_ID }}
          AWS_SECRET_ACCESS_KEY: ${{ secrets.AWS_SECRET_ACCESS_KEY }}

  report:
    needs: explore
    if: ${{ !cancelled() }}
    runs-on: ubuntu-24.04
    steps:
      - name: Install Elsewhen
        run: |
          curl -fsSL "$ARCHIVE" | tar -xz -C "$RUNNER_TEMP" --strip-components=1
          echo "$RUNNER_TEMP/bin" >> "$GITHUB_PATH"
      - run: elsewhen report "$STORE" --out run --summary summary.json
        env:
          AWS_ACCESS_KEY_ID: ${{ secrets.AWS_ACCESS_KEY_ID }}
          AWS_SECRET_ACCESS_KEY: ${{ secrets.AWS_SECRET_ACCESS_KEY }}
      - run: elsewhen report run --format markdown >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        with:
          name: elsewhen-run
          path: run
      - name: Fail if a property failed or was never reached, or if there is no verdict
        run: jq -e '.no_verdict == [] and all(.properties[]; .status == "passed")' summary.json
