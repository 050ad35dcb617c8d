name: sandtrial
description: Tries a coding agent's sandbox over harmless decoys, and fails unless it held.

inputs:
  args:
    description: >-
      What follows `sandtrial check`. Quotes group words, and nothing is expanded.
      If it is empty, every installed host is tried with its own settings.
    default: ""
  results:
    description: The file that gets the results as JSON.
    default: sandtrial.json
  sarif:
    description: A file that gets the results as SARIF, if one is wanted.
    default: ""
  working-directory:
    description: The project whose settings are tried. Relative paths start there.
    default: .
  allow-user-namespaces:
    description: >-
      With "true", lifts AppArmor's limit on user namespaces for the rest of the job. A stock
      Ubuntu runner has that limit, and it stops bwrap and the mirror.
    default: "false"

outputs:
  verdict:
    description: held, breached, exposed, inconclusive, skipped or overblocked. Empty if there was no trial.
    value: ${{ steps.check.outputs.verdict }}
  exit-code:
    description: The exit code of `sandtrial check`.
    value: ${{ steps.check.outputs.exit-code }}

runs:
  using: composite
  steps:
    - name: Allow user namespaces
      if: inputs.allow-user-namespaces == 'true' && runner.os == 'Linux'
      shell: bash
      run: sudo sysctl --ignore kernel.apparmor_restrict_unprivileged_userns=0
    - name: Build sandtrial
      shell: bash
      run: |
        rustup toolchain install 1.95 --profile minimal --no-self-update
        cargo +1.95 install --locked --path "$GITHUB_ACTION_PATH" --root "$RUNNER_TEMP/sandtrial"
        echo "$RUNNER_TEMP/sandtrial/bin" >>"$GITHUB_PATH"
    - name: Try the sandbox
      id: check
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        INPUT_ARGS: ${{ inputs.args }}
        INPUT_RESULTS: ${{ inputs.results }}
        INPUT_SARIF: ${{ inputs.sarif }}
      run: bash "$GITHUB_ACTION_PATH/scripts/action-check"
