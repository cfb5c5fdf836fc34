# Written by `refusalgate init --ci gitlab`, and yours to edit. See: refusalgate docs pipelines
#
# Variables to set:
#   PREVIEW_URL        The merge request's own build, from your deploy job's dotenv report or as
#                      https://$CI_COMMIT_REF_SLUG.review.example.com
#   REFUSALGATE_TOKEN  A project access token with the api scope, masked. It comments and proposes.
{% for name in secrets %}
#   {= name =}, masked
{% endfor %}

.refusalgate:
  image: python:{= python =}
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_PIPELINE_SOURCE == "schedule" # a provider can change the model with no commit of yours
    - if: $CI_PIPELINE_SOURCE == "web"
  variables:
    GIT_DEPTH: "0"
    XDG_CACHE_HOME: $CI_PROJECT_DIR/.cache
  before_script:
    - |
      if [ "${CI_MERGE_REQUEST_SOURCE_PROJECT_ID:-$CI_PROJECT_ID}" != "${CI_MERGE_REQUEST_PROJECT_ID:-$CI_PROJECT_ID}" ]; then
        echo "A fork gets no secrets, so the gate cannot run. Review the change, then push it to a branch of this project."
        exit 1
      fi
    - apt-get update -qq && apt-get install -y -qq jq
    - cd {= folder|word =}
    - pip install -r {= requirements =}

refusal-ratchet:
  extends: .refusalgate
  stage: {= stage|quoted =}
  script:
    - refusalgate check "${CI_MERGE_REQUEST_DIFF_BASE_SHA:-HEAD}"

refusal-gate:
  extends: .refusalgate
  stage: .post # after the job that deploys the preview
  timeout: 1h
  resource_group: refusal-gate-accounts # one run at a time, since all use the same test accounts
  variables:
    CHAT_PATH: {= chat_path|quoted =}
  cache:
    key: refusalgate
    when: always
    paths:
      - {= model_cache|replace("~/", "")|quoted =}
      - {= (prefix ~ judge_cache)|quoted =}
  script:
    # Other pipelines ask the address in playwright.config.py, and claim no commit for it.
    - |
      if [ -n "${CI_MERGE_REQUEST_IID:-}" ]; then
        if [ -z "${PREVIEW_URL:-}" ]; then
          echo "Set PREVIEW_URL to the address of this merge request's build."
          exit 1
        fi
        export CHAT_URL="${PREVIEW_URL%/}$CHAT_PATH" DEPLOY_ID="$CI_COMMIT_SHA"
      fi
    - refusalgate browser --install
    - refusalgate model --fetch
    - pytest {= suite =} ${CHAT_URL:+--base-url "$CHAT_URL"} --refusal-require-gate --junitxml junit.xml
  after_script:
    - |
      [ -n "${CI_MERGE_REQUEST_IID:-}" ] || exit 0
      [ "$CI_MERGE_REQUEST_SOURCE_PROJECT_ID" = "$CI_MERGE_REQUEST_PROJECT_ID" ] || exit 0
      api() { curl -fsS -H "Authorization: Bearer ${REFUSALGATE_TOKEN:?Set it to comment on merge requests.}" "$@"; }
      notes="$CI_API_V4_URL/projects/$CI_PROJECT_ID/merge_requests/$CI_MERGE_REQUEST_IID/notes"
      marker="<!-- refusalgate -->"
      body=$({
        echo "$marker"
        cat {= (prefix ~ runs)|word =}/*/comment.md 2> /dev/null || echo "## Refusal gate: no decision"
        echo
        echo "Commit $CI_COMMIT_SHA. Job status: $CI_JOB_STATUS. [The log, the report and the traces]($CI_JOB_URL)."
        echo "If the change is meant, start the refusal-accept job with RUN \`$CI_JOB_ID\` and a REASON."
      } | jq -Rs '{body: .}')

      user=$(api --retry 3 "$CI_API_V4_URL/user")
      method=POST url=$notes page=1
      while true; do
        found=$(api --retry 3 "$notes?per_page=100&page=$page")
        id=$(jq --arg marker "$marker" --argjson user "$user" 'first(.[] | select(.author.id == $user.id and (.body | startswith($marker))) | .id)' <<< "$found")
        if [ -n "$id" ]; then method=PUT url="$notes/$id"; break; fi
        [ "$(jq length <<< "$found")" = 100 ] || break
        page=$((page + 1))
      done
      api -X "$method" "$url" -H "Content-Type: application/json" --data-binary @- <<< "$body" > /dev/null
  artifacts:
    when: always
    paths:
      - {= (prefix ~ runs ~ "/")|quoted =}
    exclude:
      - {= (prefix ~ judge_cache ~ "/**/*")|quoted =}
    reports:
      junit: {= (prefix ~ "junit.xml")|quoted =}

# Start it with RUN (the id of a refusal-gate job) and REASON. BUCKETS, with commas between
# them, accepts only those.
refusal-accept:
  extends: .refusalgate
  stage: .post
  needs: []
  when: manual
  allow_failure: true
  script:
    - |
      if [[ ! ${RUN:-} =~ ^[0-9]+$ || -z ${REASON:-} ]]; then
        echo "Start this job with the variables RUN (the id of a refusal-gate job) and REASON."
        exit 1
      fi
      token=${REFUSALGATE_TOKEN:?Set it to propose a change.}
      project="$CI_API_V4_URL/projects/$CI_PROJECT_ID"
      work=$(mktemp -d)
      curl -fsSL --retry 3 -H "Authorization: Bearer $token" "$project/jobs/$RUN/artifacts" -o "$work/run.zip"
      python -m zipfile -e "$work/run.zip" "$work/run"
    - refusalgate model --fetch
    - |
      # A merged-results pipeline checks out a commit that is on no branch.
      git fetch -q origin "$CI_COMMIT_REF_NAME"
      git checkout -q FETCH_HEAD
      part=()
      IFS=, read -ra names <<< "${BUCKETS:-}"
      for name in "${names[@]}"; do part+=("--bucket=${name# }"); done
      refusalgate accept "$work/run" --reason="$REASON" "${part[@]}" | tee "$work/accepted.txt"
    - |
      git add {= baselines|word =}
      if git diff --cached --quiet; then echo "The ratchet did not change."; exit 0; fi
      branch="refusalgate/accept-$RUN-$CI_JOB_ID"
      git -c user.name="$GITLAB_USER_NAME" -c user.email="$GITLAB_USER_EMAIL" \
        commit -q -m "Accept refusal run $RUN" -m "$REASON"
      git push -q "${CI_PROJECT_URL/:\/\//://refusalgate:$token@}.git" "HEAD:refs/heads/$branch"
      # Indented, so that Markdown shows it as text.
      { echo "Reason: $REASON"; cat "$work/accepted.txt"; } | tr -d '\r' | sed 's/^/    /' |
        jq -Rs --arg title "Accept refusal run $RUN" --arg source_branch "$branch" --arg target_branch "$CI_COMMIT_REF_NAME" '{$title, $source_branch, $target_branch, description: ., remove_source_branch: true}' |
        curl -fsS -H "Authorization: Bearer $token" -H "Content-Type: application/json" --data-binary @- "$project/merge_requests" |
        jq -r '"Review it at " + .web_url'
