"""Jobs: any operation of a `Suite`, run in a subprocess so that it outlives the page.

A job is one database row and one process, so the app needs no broker or worker. `manager.py`
starts and watches jobs, `worker.py` performs one, and `kinds.py` says what each reports.
"""
