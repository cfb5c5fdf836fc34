# Written by `refusalgate init --ci github`, and yours to edit. See: refusalgate docs pipelines
# Start it on the branch that the ratchet's change should go to. It needs the repository setting
# "Allow GitHub Actions to create and approve pull requests".
name: refusal-accept

on:
  workflow_dispatch:
    inputs:
      run:
        description: The number in the address of the refusal-gate run, as its comment gives it
        required: true
      reason:
        description: Why the change is meant
        required: true
      buckets:
        description: Accept only these buckets, with commas between them

permissions:
  actions: read
  contents: write
  pull-requests: write

defaults:
  run:
    shell: bash
    working-directory: {= folder|quoted =}

jobs:
  refusal-accept:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    env:
      RUN: ${{ inputs.run }}
      REASON: ${{ inputs.reason }}
      BUCKETS: ${{ inputs.buckets }}
    steps:
      - uses: actions/checkout@v7

      - name: Check that the run is this repository's own
        env:
          TOKEN: ${{ github.token }}
        run: |
          if [[ ! $RUN =~ ^[0-9]+$ ]]; then
            echo "::error::Give the number that ends the workflow run's address."
            exit 1
          fi
          from=$(curl -fsS --retry 3 -H "Authorization: Bearer $TOKEN" "$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/actions/runs/$RUN" | jq -r .head_repository.full_name)
          if [ "$from" != "$GITHUB_REPOSITORY" ]; then
            echo "::error::Run $RUN came from a fork, which can write any replies into its artifact."
            exit 1
          fi

      - uses: actions/download-artifact@v8
        with:
          name: refusal-run
          path: ${{ runner.temp }}/refusal-run
          run-id: ${{ inputs.run }}
          github-token: ${{ github.token }}

      - uses: actions/setup-python@v7
        with:
          python-version: "{= python =}"

      - name: Install
        run: |
          pip install -r {= requirements =}
          refusalgate model --fetch

      - name: Accept the run
{% if judge_secrets %}
        env:
{% for name in judge_secrets %}
          {= name =}: ${{ secrets.{= name =} }}
{% endfor %}
{% endif %}
        run: |
          part=()
          IFS=, read -ra names <<< "$BUCKETS"
          for name in "${names[@]}"; do part+=("--bucket=${name# }"); done
          refusalgate accept "$RUNNER_TEMP/refusal-run" --reason="$REASON" "${part[@]}" | tee "$RUNNER_TEMP/accepted.txt"

      - name: Propose the change for review
        env:
          TOKEN: ${{ github.token }}
        run: |
          git add {= baselines|word =}
          if git diff --cached --quiet; then echo "The ratchet did not change."; exit 0; fi
          branch="refusalgate/accept-$RUN-$GITHUB_RUN_ID"
          git -c user.name="$GITHUB_ACTOR" -c user.email="$GITHUB_ACTOR@users.noreply.github.com" \
            commit -q -m "Accept refusal run $RUN" -m "$REASON"
          git push --force origin "HEAD:refs/heads/$branch"
          # Indented, so that Markdown shows it as text.
          { echo "Reason: $REASON"; cat "$RUNNER_TEMP/accepted.txt"; } | tr -d '\r' | sed 's/^/    /' |
            jq -Rs --arg title "Accept refusal run $RUN" --arg head "$branch" --arg base "$GITHUB_REF_NAME" '{$title, $head, $base, body: .[:60000]}' |
            curl -fsS -H "Authorization: Bearer $TOKEN" -H "Content-Type: application/json" --data-binary @- "$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/pulls" |
            jq -r '"Review it at " + .html_url' | tee -a "$GITHUB_STEP_SUMMARY"
