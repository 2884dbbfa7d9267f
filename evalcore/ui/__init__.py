"""Components of the Streamlit app, used by the scripts in `pages/`."""
