"""The app's entry point: `streamlit run app.py`."""

from evalcore.ui.navigation import keep_suite_in_url, navigate

page = navigate()
keep_suite_in_url()
page.run()
