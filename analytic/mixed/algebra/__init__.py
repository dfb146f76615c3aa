"""The linear algebra that integrates normal effects out."""
