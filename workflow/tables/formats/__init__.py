"""Text, workbooks and Parquet, each as batches of cells."""
