"""The scorers. A check is a scorer with the settings that one case gives it.

To add a scorer, subclass `Scorer` and list it in `SCORERS`. One that needs the judge model states
its `requirement` and calls `ctx.models.ask_judge`, and is then cached, priced and audited like the
judge.
"""
