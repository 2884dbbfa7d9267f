"""Reading other tools' test cases."""
