"""From a formula and a table to design matrices. No text is ever run as code."""
