"""Running evals, with no database: targets, scorers, the runner, the gate and reports.

A run builds each case's checks and validates its settings (`plan`), asks the target for a response
in each trial (`runner`), scores the response (`scorers`), and compares the totals with the
threshold and the baseline (`gate`). Pass, fail and error stay three distinct outcomes, from a
scorer up to the exit code.
"""
