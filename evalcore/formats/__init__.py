"""Reading and writing files: tables, golden files, baselines and other tools' formats."""
