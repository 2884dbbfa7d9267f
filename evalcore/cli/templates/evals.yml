name: Evals

on:
  workflow_dispatch:
  # No paths filter: a required check that a filter skips stays pending, and blocks the merge.
  pull_request:

permissions:
  contents: read
  pull-requests: write

concurrency:
  group: evals-${{ github.ref }}
  cancel-in-progress: true

env:
  EVALCORE_PACKAGE: @@package
  GOLDEN: @@golden

jobs:
  evals:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: @@python
          cache: pip
          cache-dependency-path: requirements-eval.txt@@cache_models
      # Add what a python: target imports to this step.
      - name: Install evalcore, with only what a run needs
        run: |
          @@install
          pip install --no-deps "$EVALCORE_PACKAGE"
      - name: Run the golden set
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          ANTHROPIC_BASE_URL: ${{ secrets.ANTHROPIC_BASE_URL || vars.ANTHROPIC_BASE_URL }}
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
          OPENAI_BASE_URL: ${{ secrets.OPENAI_BASE_URL || vars.OPENAI_BASE_URL }}
        run: |
          # GitHub passes a missing value as an empty one, which an SDK would take for the address.
          [ -n "$ANTHROPIC_BASE_URL" ] || unset ANTHROPIC_BASE_URL
          [ -n "$OPENAI_BASE_URL" ] || unset OPENAI_BASE_URL
          evalcore run "$GOLDEN" \
            --out eval-results/results.json \
            --junit eval-results/junit.xml \
            --html eval-results/report.html \
            --markdown eval-results/summary.md
      - name: Write the job summary
        if: always()
        run: |
          if [ -f eval-results/summary.md ]; then
            cat eval-results/summary.md >> "$GITHUB_STEP_SUMMARY"
          else
            echo "The evals did not run. The job's log says why." >> "$GITHUB_STEP_SUMMARY"
          fi
      # A fork's token can't write a comment.
      - name: Keep one comment on the pull request up to date
        if: always() && github.event.pull_request.head.repo.full_name == github.repository
        env:
          GITHUB_TOKEN: ${{ github.token }}
          PULL_REQUEST: ${{ github.event.pull_request.number }}
        run: |
          if [ -n "$PULL_REQUEST" ] && [ -f eval-results/results.json ]; then
            evalcore runs comment eval-results/results.json --pull-request "$PULL_REQUEST" ||
              echo "::warning::The comment could not be written."
          fi
      - name: Upload the results
        if: always()
        uses: actions/upload-artifact@v7
        with:
          name: eval-results
          path: eval-results
