name: Elsewhen
description: Searches a compose project under faults, or a flaky test under many schedules

inputs:
  project:
    description: A compose file, or its folder
    default: .
  command:
    description: A test command for `elsewhen flaky`, in place of a project. Quotes group its words
    default: ""
  time:
    description: How long to search
    default: 10m
  replay-time:
    description: How long each earlier finding may be tried on this build
    default: 3m
  arguments:
    description: Further flags for the search
    default: ""
  name:
    description: Names the cache and the artifact. Each use of the action in a workflow needs its own
    default: elsewhen
  archive:
    description: The address or the path of a release archive. Without one, Elsewhen is built with Cargo
    default: ""

runs:
  using: composite
  steps:
    - name: Restore the run folder
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/elsewhen/kept
        key: ${{ inputs.name }}-run-${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: ${{ inputs.name }}-run-
    - name: Cache the build of Elsewhen
      if: inputs.archive == ''
      uses: actions/cache@v4
      with:
        path: ${{ runner.temp }}/elsewhen/build
        key: elsewhen-build-${{ github.action_ref || github.sha }}
    - name: Install Elsewhen
      shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/action" install'
      env:
        INPUT_ARCHIVE: ${{ inputs.archive }}
    - name: Replay earlier findings, search, and write the summary
      shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/action" search'
      env:
        INPUT_PROJECT: ${{ inputs.project }}
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_TIME: ${{ inputs.time }}
        INPUT_REPLAY_TIME: ${{ inputs.replay-time }}
        INPUT_ARGUMENTS: ${{ inputs.arguments }}
    - name: Keep the run folder
      if: ${{ !cancelled() }}
      uses: actions/cache/save@v4
      with:
        path: ${{ runner.temp }}/elsewhen/kept
        key: ${{ inputs.name }}-run-${{ github.run_id }}-${{ github.run_attempt }}
    - name: Upload the report
      if: ${{ !cancelled() }}
      uses: actions/upload-artifact@v4
      with:
        name: ${{ inputs.name }}-report
        path: ${{ runner.temp }}/elsewhen/report
