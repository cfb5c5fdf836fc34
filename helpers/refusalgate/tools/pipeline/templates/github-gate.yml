# Written by `refusalgate init --ci github`, and yours to edit. See: refusalgate docs pipelines
name: refusal-gate

on:
  pull_request:
  schedule:
    - cron: "17 3 * * *" # a provider can change the model with no commit of yours
  workflow_dispatch:

permissions:
  contents: read
  deployments: read
  pull-requests: write

defaults:
  run:
    shell: bash
    working-directory: {= folder|quoted =}

jobs:
  # Make this the required check. It has no `if`, because a skipped job counts as green.
  refusal-gate:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    # One run at a time, since all of them use the same test accounts. GitHub lets one more wait,
    # and cancels it when a third comes. To let them all wait, add `queue: max`.
    concurrency:
      group: refusal-gate-accounts
      cancel-in-progress: false
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0
          persist-credentials: false

      - name: Stop a fork's pull request
        if: github.event_name == 'pull_request' && github.event.pull_request.head.repo.full_name != github.repository
        run: |
          echo "::error::A fork gets no secrets, so the gate cannot run. Review the change, then push it to a branch of this repository."
          exit 1

      - uses: actions/setup-python@v7
        with:
          python-version: "{= python =}"

      - name: Install
        run: |
          pip install -r {= requirements =}
          refusalgate browser --install

      - name: Check that the ratchet was not loosened by hand
        if: github.event_name == 'pull_request'
        run: refusalgate check "origin/$GITHUB_BASE_REF"

      # Other runs ask the address in playwright.config.py, and claim no commit for it.
      - name: Find the preview of this commit
        if: github.event_name == 'pull_request'
        env:
          TOKEN: ${{ github.token }}
          COMMIT: ${{ github.event.pull_request.head.sha }}
          PULL_REQUEST: ${{ github.event.pull_request.number }}
          # Optional: an address with {sha} or {pr} in it, if previews are not GitHub deployments.
          PREVIEW_URL: ${{ vars.PREVIEW_URL }}
          # Optional: the deployment's environment, if a commit has several.
          PREVIEW_ENVIRONMENT: ${{ vars.PREVIEW_ENVIRONMENT }}
          CHAT_PATH: {= chat_path|quoted =}
          TRIES: "60"
        run: |
          api() { curl -fsS --retry 3 -H "Authorization: Bearer $TOKEN" "$@"; }
          deployments="$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/deployments"

          deployed() {
            api -G "$deployments" -d "sha=$COMMIT" -d per_page=100 |
              jq -r --arg name "$PREVIEW_ENVIRONMENT" '.[] | select($name == "" or .environment == $name) | .id' |
              while read -r id; do
                api "$deployments/$id/statuses?per_page=1" |
                  jq -r '.[] | select(.state == "success") | .environment_url | select(. != null and . != "")'
              done | sed -n 1p
          }
          answering() {
            local url=${PREVIEW_URL//'{sha}'/$COMMIT}
            url=${url//'{pr}'/$PULL_REQUEST}
            case $(curl -s -o /dev/null -w '%{http_code}' --max-time 20 "$url") in
              2* | 3* | 401 | 403) echo "$url" ;;
            esac
          }

          case $PREVIEW_URL in
            "" | *'{sha}'*) deploy=$COMMIT ;;
            *'{pr}'*) deploy="pr-$PULL_REQUEST" ;; # it may still serve an earlier commit
            *) echo "::error::PREVIEW_URL needs {sha} or {pr}, or it is not this pull request's build."; exit 1 ;;
          esac
          for try in $(seq "$TRIES"); do
            [ "$try" = 1 ] || sleep 15
            url=$(if [ -n "$PREVIEW_URL" ]; then answering; else deployed; fi) || continue
            if [ -n "$url" ]; then
              echo "CHAT_URL=${url%/}$CHAT_PATH" >> "$GITHUB_ENV"
              echo "DEPLOY_ID=$deploy" >> "$GITHUB_ENV"
              exit 0
            fi
          done
          echo "::error::No preview of $COMMIT came up. Deploy one, or set the repository variable PREVIEW_URL."
          exit 1

      - uses: actions/cache/restore@v6
        with:
          path: |
            {= model_cache =}
          key: refusalgate-model-${{ hashFiles('{= prefix =}{= requirements =}') }}
        id: model

      - uses: actions/cache/restore@v6
        with:
          path: {= (prefix ~ judge_cache)|quoted =}
          key: refusalgate-judge-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: refusalgate-judge-
        id: judge

      - name: Fetch the classifier's model, unless it is cached
        run: refusalgate model --fetch

      - name: Ask the prompts, and gate the run
        id: gate
{% if secrets %}
        env:
{% for name in secrets %}
          {= name =}: ${{ secrets.{= name =} }}
{% endfor %}
{% endif %}
        run: pytest {= suite =} ${CHAT_URL:+--base-url "$CHAT_URL"} --refusal-require-gate --junitxml junit.xml

      # Saved apart from the restore, so that a red gate fills the caches too.
      - uses: actions/cache/save@v6
        if: ${{ !cancelled() && steps.gate.outcome != 'skipped' && steps.model.outputs.cache-hit != 'true' }}
        with:
          path: |
            {= model_cache =}
          key: ${{ steps.model.outputs.cache-primary-key }}

      - uses: actions/cache/save@v6
        if: ${{ !cancelled() && hashFiles('{= prefix =}{= judge_cache =}/**') != '' }}
        with:
          path: {= (prefix ~ judge_cache)|quoted =}
          key: ${{ steps.judge.outputs.cache-primary-key }}

      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: refusal-run
          path: |
            {= prefix =}{= runs =}/
            !{= prefix =}{= judge_cache =}/
          overwrite: true

      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: refusal-junit
          path: {= (prefix ~ "junit.xml")|quoted =}
          overwrite: true

      - name: Comment on the pull request
        if: always() && github.event_name == 'pull_request' && github.event.pull_request.head.repo.full_name == github.repository
        continue-on-error: true # the gate decides, not the comment
        env:
          TOKEN: ${{ github.token }}
          COMMIT: ${{ github.event.pull_request.head.sha }}
          PULL_REQUEST: ${{ github.event.pull_request.number }}
          JOB_STATUS: ${{ job.status }}
        run: |
          api() { curl -fsS -H "Authorization: Bearer $TOKEN" "$@"; }
          issues="$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/issues"
          marker="<!-- refusalgate -->"
          {
            echo "$marker"
            cat {= runs|word =}/*/comment.md 2> /dev/null || echo "## Refusal gate: no decision"
            echo
            echo "Commit $COMMIT. Job status: $JOB_STATUS. [The log, the report and the traces]($GITHUB_SERVER_URL/$GITHUB_REPOSITORY/actions/runs/$GITHUB_RUN_ID)."
            echo "If the change is meant, start the refusal-accept workflow on this branch with run \`$GITHUB_RUN_ID\`."
          } | jq -Rs '{body: .}' > "$RUNNER_TEMP/comment.json"

          method=POST url="$issues/$PULL_REQUEST/comments" page=1
          while true; do
            comments=$(api --retry 3 "$issues/$PULL_REQUEST/comments?per_page=100&page=$page")
            id=$(jq --arg marker "$marker" 'first(.[] | select(.user.login == "github-actions[bot]" and (.body | startswith($marker))) | .id)' <<< "$comments")
            if [ -n "$id" ]; then method=PATCH url="$issues/comments/$id"; break; fi
            [ "$(jq length <<< "$comments")" = 100 ] || break
            page=$((page + 1))
          done
          api -X "$method" "$url" -H "Content-Type: application/json" --data-binary "@$RUNNER_TEMP/comment.json" > /dev/null
