"""Running evals with no database: targets, scorers, the runner, the gate and reports."""
