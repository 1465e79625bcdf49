name: swarm
description: Run a swarm plan on the checked-out repository, and open pull requests with what passes the tests.

inputs:
  plan:
    description: The plan's path
    required: true
  flags:
    description: More flags for swarm run, one on each line, such as --split=owners
    default: ""
  token:
    description: A token that may push branches and open pull requests
    default: ${{ github.token }}

runs:
  using: composite
  steps:
    - name: Install swarm
      shell: bash
      run: |
        GOTOOLCHAIN=go1.26.8 GOBIN="$RUNNER_TEMP/swarm" go install -C "$GITHUB_ACTION_PATH" ./cmd/swarm
        echo "$RUNNER_TEMP/swarm" >> "$GITHUB_PATH"
        if [ -e /proc/sys/kernel/apparmor_restrict_unprivileged_userns ]; then sudo -n sysctl kernel.apparmor_restrict_unprivileged_userns=0; fi

    - name: Run the plan
      shell: bash
      env:
        PLAN: ${{ inputs.plan }}
        FLAGS: ${{ inputs.flags }}
        GH_TOKEN: ${{ inputs.token }}
        GIT_AUTHOR_NAME: github-actions[bot]
        GIT_AUTHOR_EMAIL: 41898282+github-actions[bot]@users.noreply.github.com
        GIT_COMMITTER_NAME: github-actions[bot]
        GIT_COMMITTER_EMAIL: 41898282+github-actions[bot]@users.noreply.github.com
        GIT_CONFIG_COUNT: "1"
        GIT_CONFIG_KEY_0: credential.${{ github.server_url }}.helper
        GIT_CONFIG_VALUE_0: '!f() { echo username=x-access-token; echo "password=$GH_TOKEN"; }; f'
      run: |
        mapfile -t flags < <(grep . <<< "$FLAGS")
        # Status 4 is a partial run, whose good threads may have gone out. The job fails if no request has.
        swarm run "$PLAN" --pr "${flags[@]}" || [ $? -eq 4 ]
        swarm pr status
