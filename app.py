"""The app's entry point: `streamlit run app.py`."""

from evalcore.ui.navigation import keep_suite_in_address, navigate

page = navigate()
keep_suite_in_address()
page.run()
